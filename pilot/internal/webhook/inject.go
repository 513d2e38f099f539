package webhook

import (
	"encoding/json"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/proxyconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/inject"
)

// injector leaves the choice of namespaces to the selectors of the webhook's configuration, which
// also work while Fairway is down.
func injector(settings inject.Settings, catalog func() proxyconfig.Catalog) admitter {
	return func(request *admissionv1.AdmissionRequest) (verdict, error) {
		if request.Operation != admissionv1.Create || request.Kind != (metav1.GroupVersionKind{Version: "v1", Kind: "Pod"}) {
			return verdict{}, nil
		}
		own := settings
		if catalog != nil {
			var pod metav1.PartialObjectMetadata
			_ = json.Unmarshal(request.Object.Raw, &pod) // Pod says what is wrong with it
			own = settings.For(catalog(), request.Namespace, pod.Labels)
		}
		result, err := own.Pod(request.Object.Raw)
		return verdict{result.Patch, result.Warnings}, err
	}
}
