package route

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
)

func editRouteHeaders(r *routev3.Route, h *networking.Headers) {
	r.RequestHeadersToAdd, r.RequestHeadersToRemove = additions(h.GetRequest()), h.GetRequest().GetRemove()
	r.ResponseHeadersToAdd, r.ResponseHeadersToRemove = additions(h.GetResponse()), h.GetResponse().GetRemove()
}

func editShareHeaders(share *routev3.WeightedCluster_ClusterWeight, h *networking.Headers) {
	share.RequestHeadersToAdd, share.RequestHeadersToRemove = additions(h.GetRequest()), h.GetRequest().GetRemove()
	share.ResponseHeadersToAdd, share.ResponseHeadersToRemove = additions(h.GetResponse()), h.GetResponse().GetRemove()
	if host := writtenAuthority(h); host != "" {
		share.HostRewriteSpecifier = &routev3.WeightedCluster_ClusterWeight_HostRewriteLiteral{HostRewriteLiteral: host}
	}
}

func additions(ops *networking.Headers_HeaderOperations) []*corev3.HeaderValueOption {
	options := appendHeaders(nil, ops.GetSet(), corev3.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD)
	return appendHeaders(options, ops.GetAdd(), corev3.HeaderValueOption_APPEND_IF_EXISTS_OR_ADD)
}

func appendHeaders(options []*corev3.HeaderValueOption, headers map[string]string, action corev3.HeaderValueOption_HeaderAppendAction) []*corev3.HeaderValueOption {
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if validate.IsAuthority(name) {
			continue // Envoy changes it only by a host rewrite
		}
		options = append(options, &corev3.HeaderValueOption{
			// Envoy reads the value as a format string.
			Header:         &corev3.HeaderValue{Key: name, Value: strings.ReplaceAll(headers[name], "%", "%%")},
			AppendAction:   action,
			KeepEmptyValue: headers[name] == "",
		})
	}
	return options
}

// writtenAuthority returns the Host that header operations give a request, if they give it one.
func writtenAuthority(h *networking.Headers) string {
	var host string
	for _, headers := range []map[string]string{h.GetRequest().GetSet(), h.GetRequest().GetAdd()} {
		for _, name := range slices.Sorted(maps.Keys(headers)) {
			if validate.IsAuthority(name) {
				host = cmp.Or(host, headers[name])
			}
		}
	}
	return host
}
