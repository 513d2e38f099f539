// Package credential holds the certificates and keys that configuration refers to by name: those of
// Secrets, and the CA certificates of ConfigMaps.
package credential

import (
	"fmt"
	"io"

	"github.com/fairway-mesh/fairway/registry"
)

// The kinds of object that hold credentials.
const (
	KindSecret    = "Secret"
	KindConfigMap = "ConfigMap"
)

// A Name names a Secret or a ConfigMap.
type Name struct{ Kind, Namespace, Name string }

// String returns a form such as "Secret shop/cert", which also serves as a key.
func (n Name) String() string { return n.Kind + " " + n.Namespace + "/" + n.Name }

// A Value is what one object holds. Each half is either fit for Envoy, or empty with a fault that
// says why. A fault quotes nothing of the object's data.
type Value struct {
	Absent bool // the object does not exist or cannot be read, and both faults say so

	Chain     string // PEM, the leaf first
	Key       Key
	Staple    string // a DER-encoded OCSP response, if any
	PairFault string

	Roots      string // PEM
	CRL        string // PEM, if any
	RootsFault string
}

// Absent returns the value of an object that cannot be had.
func Absent(why string) *Value { return &Value{Absent: true, PairFault: why, RootsFault: why} }

// Equal implements [registry.Value].
func (v *Value) Equal(other registry.Value) bool {
	o, ok := other.(*Value)
	return ok && *v == *o
}

// A Key is a private key, which neither fmt nor an encoder will show.
type Key struct{ pem string }

// PEM returns the key itself.
func (k Key) PEM() string { return k.pem }

// Format implements [fmt.Formatter].
func (Key) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "[redacted]") }
