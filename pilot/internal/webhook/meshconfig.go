package webhook

import (
	"encoding/json"
	"errors"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/fairway-mesh/fairway/internal/manifest"
	"github.com/fairway-mesh/fairway/internal/release"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/registry"
)

// What the chart's ConfigMap holds, and which release it is for.
const (
	meshKey      = "mesh"
	versionLabel = "app.kubernetes.io/version"
)

// meshValidator refuses a ConfigMap with a mesh config that the next replica could not start with.
func meshValidator(defaults *meshconfig.Config) admitter {
	return func(request *admissionv1.AdmissionRequest) (verdict, error) {
		var configMap corev1.ConfigMap
		if request.Kind.Kind != "ConfigMap" || json.Unmarshal(request.Object.Raw, &configMap) != nil {
			return verdict{}, nil
		}
		_, err := meshconfig.Parse("meshConfig", []byte(configMap.Data[meshKey]), defaults)
		faults, _ := errors.AsType[*manifest.Error](err)
		// An upgrade's ConfigMap is validated by the release before it, which may not know a field yet.
		if version := configMap.Labels[versionLabel]; faults != nil && version != "" && version != release.Version &&
			!slices.ContainsFunc(faults.Problems, func(p registry.Problem) bool { return p.Severity == registry.Invalid }) {
			return verdict{warnings: []string{"release " + release.Version + " cannot check this mesh config: " + faults.Problems[0].String()}}, nil
		}
		return verdict{}, err
	}
}
