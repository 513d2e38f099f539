package webhook

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/fairway-mesh/fairway/internal/brief"
	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/registry"
)

// A Preview returns the problems that a value would have beside the mesh's other objects.
type Preview func(registry.Ref, registry.Value) []registry.Problem

// validator refuses what is invalid, and warns of what is unsupported or doubtful.
//
// An update is refused only for a problem that it brings. Otherwise an object that was stored before
// the webhook could not be mended step by step, or lose a finalizer.
//
// What shows only beside other objects is a warning, since those may be applied next.
func validator(known []kinds.Kind, preview Preview) admitter {
	return func(request *admissionv1.AdmissionRequest) (verdict, error) {
		i := slices.IndexFunc(known, func(k kinds.Kind) bool { return k.Group == request.Kind.Group && k.Name == request.Kind.Kind })
		if i < 0 || request.Operation != admissionv1.Create && request.Operation != admissionv1.Update {
			return verdict{}, nil
		}
		value, problems, err := convert(known[i], request.Namespace, request.Object.Raw)
		if err != nil && known[i].AlwaysAdmitted {
			return verdict{warnings: []string{err.Error()}}, nil
		} else if err != nil {
			return verdict{}, err
		}
		var standing []registry.Problem
		if request.Operation == admissionv1.Update {
			_, standing, _ = convert(known[i], request.Namespace, request.OldObject.Raw) // an unreadable one excuses nothing
		}
		var refusals, warnings []string
		for _, problem := range problems {
			if problem.Severity == registry.Invalid && !known[i].AlwaysAdmitted && !slices.Contains(standing, problem) {
				refusals = append(refusals, problem.String())
			} else {
				warnings = append(warnings, problem.String())
			}
		}
		if refusals != nil {
			err = errors.New(strings.Join(refusals, "\n"))
		} else if preview != nil {
			ref := registry.Ref{Kind: known[i].RefKind(), Namespace: request.Namespace, Name: request.Name}
			for _, problem := range brief.Problems(preview(ref, value), brief.MaxProblems) {
				warnings = append(warnings, problem.String())
			}
		}
		return verdict{warnings: warnings}, err
	}
}

func convert(kind kinds.Kind, namespace string, raw []byte) (registry.Value, []registry.Problem, error) {
	object, err := kind.Decode(raw)
	if err != nil {
		return nil, nil, err
	}
	// A new object has no version yet, and without one it would be taken for a file's.
	object.Meta.ResourceVersion = cmp.Or(object.Meta.ResourceVersion, "0")
	if !kind.ClusterScoped {
		object.Meta.Namespace = namespace
	}
	value, problems := kind.Convert(object)
	return value, brief.Problems(problems, brief.MaxProblems), nil
}
