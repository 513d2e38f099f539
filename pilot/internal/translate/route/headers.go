package route

import (
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"

	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
)

func editRouteHeaders(r *routev3.Route, edits routemodel.Edits) {
	r.RequestHeadersToAdd, r.RequestHeadersToRemove = additions(edits.Request), edits.Request.Remove
	r.ResponseHeadersToAdd, r.ResponseHeadersToRemove = additions(edits.Response), edits.Response.Remove
}

func editShareHeaders(share *routev3.WeightedCluster_ClusterWeight, edits routemodel.Edits) {
	share.RequestHeadersToAdd, share.RequestHeadersToRemove = additions(edits.Request), edits.Request.Remove
	share.ResponseHeadersToAdd, share.ResponseHeadersToRemove = additions(edits.Response), edits.Response.Remove
	if edits.Host != "" {
		share.HostRewriteSpecifier = &routev3.WeightedCluster_ClusterWeight_HostRewriteLiteral{HostRewriteLiteral: edits.Host}
	}
}

func additions(edits routemodel.HeaderEdits) []*corev3.HeaderValueOption {
	options := appendHeaders(nil, edits.Set, corev3.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD)
	return appendHeaders(options, edits.Add, corev3.HeaderValueOption_APPEND_IF_EXISTS_OR_ADD)
}

func appendHeaders(options []*corev3.HeaderValueOption, headers []routemodel.Header, action corev3.HeaderValueOption_HeaderAppendAction) []*corev3.HeaderValueOption {
	for _, header := range headers {
		options = append(options, &corev3.HeaderValueOption{
			// Envoy reads the value as a format string.
			Header:         &corev3.HeaderValue{Key: header.Name, Value: strings.ReplaceAll(header.Value, "%", "%%")},
			AppendAction:   action,
			KeepEmptyValue: header.Value == "",
		})
	}
	return options
}
