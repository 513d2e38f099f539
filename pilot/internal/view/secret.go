package view

import (
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/secret"
	"github.com/fairway-mesh/fairway/xds"
)

// HolderOf returns a proxy as far as its right to Istio's secrets goes.
func (v *Views) HolderOf(p *Proxy) secret.Holder {
	return secret.Holder{Namespace: p.Namespace, Account: p.ServiceAccount, Verified: p.Verified, Remote: p.Cluster != v.LocalCluster}
}

// Secrets returns what a holder gets of some secrets that are used together. It leaves out those that are
// still being fetched. If one cannot be had at all, it returns none and false.
func (v *Views) Secrets(c *incr.Ctx, holder secret.Holder, refs []secret.Ref) (list resources.List, usable bool) {
	usable = true
	for _, ref := range refs { // all of them, so that they are fetched together
		got := v.secrets.Get(c, secretKey{holder, ref})
		list, usable = append(list, resources.Optional(got.resource)...), usable && !got.failed
	}
	if !usable {
		return nil, false
	}
	return list, true
}

type secretKey struct {
	holder secret.Holder
	ref    secret.Ref
}

type encodedSecret struct {
	resource *xds.Resource
	failed   bool
}

func (s encodedSecret) equal(other encodedSecret) bool {
	return s.failed == other.failed && s.resource.Equal(other.resource)
}

func (v *Views) buildSecret(c *incr.Ctx, key secretKey) encodedSecret {
	result := secret.Resolve(c, v.Gateways, key.holder, key.ref)
	if result.Secret == nil {
		return encodedSecret{failed: result.Fault != ""}
	}
	return encodedSecret{resource: resources.Encode(key.ref.Name, result.Secret)}
}
