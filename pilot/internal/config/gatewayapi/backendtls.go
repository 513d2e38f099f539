package gatewayapi

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/internal/credential"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A BackendTLSPolicy is what a BackendTLSPolicy says.
type BackendTLSPolicy struct {
	Targets        []Target
	SNI            string
	DNSNames, URIs []string
	CAs            []CredentialRef // none for the system's
	Review
}

// A Target is a Service or a ServiceEntry, or by Section one of its ports.
type Target struct {
	Field string
	gatewaystate.Object
	Section string
}

func newPolicy(f validate.Field, spec *gatewayv1.BackendTLSPolicySpec) *BackendTLSPolicy {
	p := &BackendTLSPolicy{}
	items(f.At("targetRefs"), len(spec.TargetRefs), 16)
	for i, ref := range spec.TargetRefs {
		at, group, kind := f.At("targetRefs").Item(i), string(ref.Group), string(ref.Kind)
		object := gatewaystate.Object{Kind: kind, Namespace: f.Meta.Namespace, Name: required(at.At("name"), ref.Name, "name a Service")}
		if isCore(group) && kind == registry.KindService || group == configstore.NetworkingGroup && kind == registry.KindServiceEntry {
			p.Targets = append(p.Targets, Target{fmt.Sprintf("spec.targetRefs[%d]", i), object, valueOr(ref.SectionName, "")})
		} else {
			at.Unsupported(groupKind(group, kind), "this target has no effect", "name a Service, or a ServiceEntry of "+configstore.NetworkingGroup)
		}
	}
	p.readNames(f.At("validation"), spec.Validation)
	p.readCAs(f.At("validation"), spec.Validation)
	for _, option := range slices.Sorted(maps.Keys(spec.Options)) {
		f.At("options").Unsupported(string(option), "it has no effect", "remove it")
	}
	return p
}

func (p *BackendTLSPolicy) readNames(f validate.Field, written gatewayv1.BackendTLSPolicyValidation) {
	p.SNI = hostname(f.At("hostname"), written.Hostname)
	if strings.HasPrefix(p.SNI, "*") {
		f.At("hostname").Invalid(p.SNI, "cannot be a wildcard", "write the name to send to the backend")
	}
	if len(written.SubjectAltNames) == 0 {
		p.DNSNames = []string{p.SNI}
	}
	for i, name := range written.SubjectAltNames {
		at := f.At("subjectAltNames").Item(i)
		switch validate.OneOf(at.At("type"), name.Type, gatewayv1.HostnameSubjectAltNameType, gatewayv1.URISubjectAltNameType) {
		case gatewayv1.HostnameSubjectAltNameType:
			p.DNSNames = append(p.DNSNames, hostname(at.At("hostname"), name.Hostname))
		case gatewayv1.URISubjectAltNameType:
			if uri, err := url.Parse(string(name.URI)); err != nil || !uri.IsAbs() {
				at.At("uri").Invalid(string(name.URI), "not an absolute URI", "write one such as spiffe://example.com/billing")
			}
			p.URIs = append(p.URIs, string(name.URI))
		}
		if name.Hostname != "" && name.URI != "" {
			at.At("uri").ClashesWith("hostname")
		}
	}
}

func (p *BackendTLSPolicy) readCAs(f validate.Field, written gatewayv1.BackendTLSPolicyValidation) {
	for i, ref := range written.CACertificateRefs {
		field := fmt.Sprintf("spec.validation.caCertificateRefs[%d]", i)
		p.CAs = append(p.CAs, caRef(f, field, gatewayv1.ObjectReference{Group: ref.Group, Kind: ref.Kind, Name: ref.Name}))
	}
	switch wellKnown := written.WellKnownCACertificates; {
	case wellKnown == nil:
		items(f.At("caCertificateRefs"), len(p.CAs), 8)
	case len(p.CAs) > 0:
		f.At("wellKnownCACertificates").ClashesWith("caCertificateRefs")
	default:
		validate.OneOf(f.At("wellKnownCACertificates"), *wellKnown, gatewayv1.WellKnownCACertificatesSystem)
	}
}

func targetKey(target gatewaystate.Object, section string) configstore.Key {
	return configstore.Key{Index: target.Kind + " " + section, Namespace: target.Namespace, Name: target.Name}
}

func policyKeys(o *PolicyObject) (keys []configstore.Key) {
	for _, target := range o.Spec.Targets {
		keys = append(keys, targetKey(target.Object, target.Section))
	}
	return keys
}

// PolicyOf returns the oldest policy that has exactly this target, or nil. One that is invalid
// counts too, so that the backend is never reached without the TLS that was asked for.
func PolicyOf(c *incr.Ctx, s *configstore.Store, target gatewaystate.Object, section string) *PolicyObject {
	return cmp.Or(configstore.ByKey[*BackendTLSPolicy](c, s, targetKey(target, section))...)
}

// PolicyCAs resolves a policy's CAs, and returns why the policy cannot be honoured, if so.
func PolicyCAs(c *incr.Ctx, s *configstore.Store, policy *PolicyObject) (Credentials, *Fault) {
	cas := backendCA.Resolve(c, s, ObjectOf(policy.Ref), policy.Spec.CAs...)
	lack := cas.Lack()
	if lack != nil && !lack.Pending() {
		lack = &Fault{string(gatewayv1.BackendTLSPolicyReasonNoValidCACertificate), lack.Problem}
	}
	return cas, cmp.Or(policy.Spec.Fault, lack)
}

// BackendTLS is how a gateway must connect to one port of a service.
type BackendTLS struct {
	Policy gatewaystate.Object
	SNI    string
	// The server's certificate must have one of these names, of which there is at least one.
	DNSNames, URIs []string

	System bool              // the system's CAs are trusted, rather than the policy's
	CAs    []credential.Name // the good ones, and those still being fetched

	// Fault is set if the policy cannot be honoured. Unless it is pending, the backend must get no traffic.
	Fault *Fault
}

// BackendTLSFor returns what the policy of a service's port asks for, or nil without one. It returns
// the same pointer for as long as nothing in it changes.
func BackendTLSFor(c *incr.Ctx, s *configstore.Store, service *aggregate.Service, port uint16) *BackendTLS {
	sections := []string{""}
	if p := service.Port(port); p != nil && p.Name != "" {
		sections = []string{p.Name, ""}
	}
	for _, section := range sections {
		for _, member := range service.Members {
			if policy := PolicyOf(c, s, ObjectOf(member.Ref), section); policy != nil {
				return backendTLS.Get(c, s, policy)
			}
		}
	}
	return nil
}

var backendTLS = configstore.NewMemo(func(c *incr.Ctx, s *configstore.Store, policy *PolicyObject) *BackendTLS {
	spec := policy.Spec
	cas, fault := PolicyCAs(c, s, policy)
	return &BackendTLS{
		Policy: ObjectOf(policy.Ref), SNI: spec.SNI, DNSNames: spec.DNSNames, URIs: spec.URIs, System: len(spec.CAs) == 0, Fault: fault,
		CAs: cas.Usable,
	}
}, func(a, b *BackendTLS) bool { return reflect.DeepEqual(a, b) })
