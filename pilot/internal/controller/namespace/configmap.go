package namespace

import (
	"encoding/pem"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	rootsKey = "root-cert.pem"
	// ownerMark names the control plane that last wrote the roots. It is never a reason to write:
	// control planes that agree on the roots can share a namespace in peace.
	ownerMark = "fairway.io/written-by"
)

func blank(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"istio.io/config": "true"}}}
}

func holds(configMap *corev1.ConfigMap, roots string) bool {
	return configMap != nil && configMap.Data[rootsKey] == roots
}

// including returns a PEM text as it is, followed by those of the required certificates that it lacks.
func including(text, required string) string {
	present := certificatesIn(text)
	for _, certificate := range certificatesIn(required) {
		if slices.Contains(present, certificate) {
			continue
		}
		if text != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		text += certificate
	}
	return text
}

// certificatesIn returns each block of a text in one form, however it was wrapped.
func certificatesIn(text string) (certificates []string) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		certificates = append(certificates, string(pem.EncodeToMemory(block)))
	}
	return certificates
}

// withRoots returns a copy that has the roots, and all else as it was.
func withRoots(configMap *corev1.ConfigMap, roots, owner string) *corev1.ConfigMap {
	configMap = configMap.DeepCopy()
	if configMap.Data == nil {
		configMap.Data = map[string]string{}
	}
	configMap.Data[rootsKey] = roots
	delete(configMap.BinaryData, rootsKey) // a key may be in only one of the two
	metav1.SetMetaDataAnnotation(&configMap.ObjectMeta, ownerMark, owner)
	return configMap
}

// rival says who spoilt a ConfigMap, as far as the object shows.
func rival(spoilt *corev1.ConfigMap, self string) string {
	if spoilt == nil {
		return "whatever deletes it"
	}
	if owner := spoilt.Annotations[ownerMark]; owner != "" && owner != self {
		return "the Fairway with Lease " + owner
	}
	for _, entry := range spoilt.ManagedFields {
		if entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.String(), `"f:`+rootsKey+`"`) {
			return "field manager " + entry.Manager
		}
	}
	return "unknown"
}
