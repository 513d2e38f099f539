package validate

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// SecretName checks a credentialName, which may be empty, and returns the name of its Secret.
func (f Field) SecretName(written string) string {
	name := strings.TrimPrefix(written, "kubernetes://")
	if written != "" && len(validation.IsDNS1123Subdomain(name)) > 0 {
		f.Invalid(written, "not the name of a Secret", "name one in the namespace of the proxy's pod, without that namespace")
	}
	return name
}

// KeySecretName is [Field.SecretName] for a Secret that must hold a key.
func (f Field) KeySecretName(written string) string {
	if strings.HasSuffix(written, "-cacert") {
		f.Invalid(written, "ends in -cacert, which marks a Secret of CA certificates alone", "name the Secret that holds the key")
	}
	return f.SecretName(written)
}

// CertificatePath checks the path of a file that a proxy's agent is to read.
func (f Field) CertificatePath(path string) {
	f.HeaderText(path)
	if strings.Contains(path, "~") {
		f.Invalid(path, "has a '~', which separates paths in the name of a secret", "use a path without one")
	}
}
