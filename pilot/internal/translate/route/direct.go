package route

import (
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	networking "istio.io/api/networking/v1alpha3"
)

func directResponse(in *networking.HTTPDirectResponse) *routev3.DirectResponseAction {
	action := &routev3.DirectResponseAction{Status: in.GetStatus()}
	switch body := in.GetBody(); {
	case body.GetString_() != "":
		action.Body = &corev3.DataSource{Specifier: &corev3.DataSource_InlineString{InlineString: body.GetString_()}}
	case len(body.GetBytes()) > 0:
		action.Body = &corev3.DataSource{Specifier: &corev3.DataSource_InlineBytes{InlineBytes: body.GetBytes()}}
	}
	return action
}
