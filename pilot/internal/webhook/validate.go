package webhook

import (
	"errors"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/fairway-mesh/fairway/internal/brief"
	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/registry"
)

// validator refuses what is invalid, and warns of what is unsupported or doubtful.
//
// An update is refused only for a problem that it brings. Otherwise an object that was stored before
// the webhook could not be mended step by step, or lose a finalizer.
func validator(known []kinds.Kind) judge {
	return func(request *admissionv1.AdmissionRequest) (verdict, error) {
		i := slices.IndexFunc(known, func(k kinds.Kind) bool { return k.Group == request.Kind.Group && k.Name == request.Kind.Kind })
		if i < 0 || request.Operation != admissionv1.Create && request.Operation != admissionv1.Update {
			return verdict{}, nil
		}
		problems, err := problemsOf(known[i], request.Namespace, request.Object.Raw)
		if err != nil {
			return verdict{}, err
		}
		var standing []registry.Problem
		if request.Operation == admissionv1.Update {
			standing, _ = problemsOf(known[i], request.Namespace, request.OldObject.Raw) // an unreadable one excuses nothing
		}
		var refusals, warnings []string
		for _, problem := range problems {
			if problem.Severity == registry.Invalid && !slices.Contains(standing, problem) {
				refusals = append(refusals, problem.String())
			} else {
				warnings = append(warnings, problem.String())
			}
		}
		if refusals != nil {
			err = errors.New(strings.Join(refusals, "\n"))
		}
		return verdict{warnings: warnings}, err
	}
}

func problemsOf(kind kinds.Kind, namespace string, raw []byte) ([]registry.Problem, error) {
	object, err := kind.Decode(raw)
	if err != nil {
		return nil, err
	}
	if !kind.ClusterScoped {
		object.Meta.Namespace = namespace
	}
	_, problems := kind.Convert(object)
	return brief.Problems(problems, brief.MaxProblems), nil
}
