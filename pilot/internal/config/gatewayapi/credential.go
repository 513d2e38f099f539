package gatewayapi

import (
	"cmp"
	"slices"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/internal/credential"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/registry"
)

// A CredentialRef names what holds a certificate with its key, or the certificates of a CA.
type CredentialRef struct {
	Field string
	Group string
	credential.Name
}

func secretRef(f validate.Field, field string, ref gatewayv1.SecretObjectReference) CredentialRef {
	return CredentialRef{field, valueOr(ref.Group, ""), credential.Name{
		Kind: valueOr(ref.Kind, credential.KindSecret), Namespace: valueOr(ref.Namespace, f.Meta.Namespace), Name: string(ref.Name),
	}}
}

func caRef(f validate.Field, field string, ref gatewayv1.ObjectReference) CredentialRef {
	return CredentialRef{field, string(ref.Group), credential.Name{
		Kind: string(ref.Kind), Namespace: valueOr(ref.Namespace, f.Meta.Namespace), Name: string(ref.Name),
	}}
}

// A Purpose is what credentials are referred to for. It decides what they must hold, and the codes of their faults.
type Purpose struct {
	roots              bool
	wrongKind, invalid string
}

// The purposes.
var (
	ServerCertificate = Purpose{false, string(gatewayv1.ListenerReasonInvalidCertificateRef), string(gatewayv1.ListenerReasonInvalidCertificateRef)}
	ClientCertificate = Purpose{false, string(gatewayv1.GatewayReasonInvalidClientCertificateRef), string(gatewayv1.GatewayReasonInvalidClientCertificateRef)}
	ClientCA          = Purpose{true, string(gatewayv1.ListenerReasonInvalidCACertificateKind), string(gatewayv1.ListenerReasonInvalidCACertificateRef)}
	backendCA         = Purpose{true, string(gatewayv1.BackendTLSPolicyReasonInvalidKind), string(gatewayv1.BackendTLSPolicyReasonInvalidCACertificateRef)}
)

// Credentials are what a list of references comes to. They hold nothing of the content, so a
// rotation leaves them equal.
type Credentials struct {
	Usable []credential.Name // or still being fetched
	Faults []*Fault
}

// Lack returns why none of them can be used now, or nil if one can or none was named.
func (r Credentials) Lack() *Fault {
	pending := slices.DeleteFunc(slices.Clone(r.Faults), func(f *Fault) bool { return !f.Pending() })
	switch {
	case len(r.Usable) > len(pending):
		return nil
	case len(pending) > 0:
		return pending[0]
	}
	return cmp.Or(r.Faults...)
}

// Resolve follows an object's references. It reads no credential that the object may not refer to.
func (p Purpose) Resolve(c *incr.Ctx, s *configstore.Store, owner gatewaystate.Object, refs ...CredentialRef) (r Credentials) {
	for _, ref := range refs {
		fault := p.refuse(c, s, owner, ref)
		if fault == nil && !slices.Contains(r.Usable, ref.Name) {
			fault = p.inspect(ref, s.Gateways.Credential(c, ref.Name))
			if fault == nil || fault.Pending() {
				r.Usable = append(r.Usable, ref.Name)
			}
		}
		if fault != nil {
			r.Faults = append(r.Faults, fault)
		}
	}
	return r
}

func (p Purpose) refuse(c *incr.Ctx, s *configstore.Store, owner gatewaystate.Object, ref CredentialRef) *Fault {
	switch {
	case ref.Name.Name == "":
		return NewFault(p.invalid, ref.Field+".name", "", "is required", "name the object")
	case isCore(ref.Group) && (ref.Kind == credential.KindSecret || p.roots && ref.Kind == credential.KindConfigMap):
		return refusal(c, s, owner, gatewaystate.Object(ref.Name), ref.Field)
	case p.roots:
		return NewFault(p.wrongKind, ref.Field, groupKind(ref.Group, ref.Kind), "this kind cannot hold a CA's certificates", `name a ConfigMap or a Secret, with group ""`)
	}
	return NewFault(p.wrongKind, ref.Field, groupKind(ref.Group, ref.Kind), "this kind cannot hold a certificate and its key", `name a Secret, with group ""`)
}

func (p Purpose) inspect(ref CredentialRef, value *credential.Value) *Fault {
	if value == nil {
		return NewFault(CodePending, ref.Field, ref.String(), "is still being read", "")
	}
	reason, remedy := value.PairFault, "put the certificate in its tls.crt and the key in its tls.key"
	if p.roots {
		reason, remedy = value.RootsFault, "put the CA's certificates in its ca.crt"
	}
	switch {
	case reason == "":
		return nil
	case value.Absent:
		return NewFault(p.invalid, ref.Field, ref.String(), reason, "create it, or correct the name").As(registry.Warning)
	}
	return NewFault(p.invalid, ref.Field, ref.String(), reason, remedy)
}

// groupKind writes a kind as kubectl does.
func groupKind(group, kind string) string {
	if group == "" {
		return kind
	}
	return kind + "." + group
}
