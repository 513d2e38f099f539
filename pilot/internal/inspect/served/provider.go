package served

import (
	"cmp"
	"slices"
	"strings"

	extauthzv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_authz/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"

	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// edits are what authorization providers may have done to a request on its way.
type edits struct {
	removed bool                       // any header but a pseudo-header
	set     []*matcherv3.StringMatcher // the names of the headers
}

const byProvider = ", which an authorization provider may change"

// mayHaveEdited reports whether a header may differ from what the request holds.
func (r *Request) mayHaveEdited(name string) bool {
	if _, present := r.Headers[name]; present && r.edits.removed && !strings.HasPrefix(name, ":") {
		return true
	}
	return slices.ContainsFunc(r.edits.set, func(names *matcherv3.StringMatcher) bool {
		return matchString(names, name) != no || name == AuthorityHeader && matchString(names, "host") != no
	})
}

// maySet notes headers whose values cannot be known from here on.
func (r *Request) maySet(names ...*matcherv3.StringMatcher) {
	r.edits.set = slices.Concat(r.edits.set, names)
}

// delegate notes that a provider is asked, whose answer cannot be known. One that speaks HTTP can remove any header
// and set those that it is allowed to. One that speaks gRPC can set any, the path included.
func (v *visit) delegate(config *extauthzv3.ExtAuthz) {
	if when := config.GetFilterEnabledMetadata(); when != nil && v.matchMetadata(when) == no {
		return
	}
	provider := cmp.Or(config.GetGrpcService().GetEnvoyGrpc().GetAuthority(), strings.TrimPrefix(config.GetHttpService().GetServerUri().GetUri(), "http://"))
	v.doubt = "the authorization provider at " + provider + " decides"
	v.add(Step{Stage: StagePolicy, Text: "a CUSTOM rule matches, so " + provider + " is asked", Policy: v.delegating})

	v.Request.edits.removed, v.reroute = true, config.GetClearRouteCache()
	if service := config.GetHttpService(); service != nil {
		v.Request.maySet(service.GetAuthorizationResponse().GetAllowedUpstreamHeaders().GetPatterns()...)
	} else {
		v.Request.maySet(typed.Regex(".*"))
	}
}
