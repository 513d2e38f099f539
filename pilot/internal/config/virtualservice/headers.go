package virtualservice

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
)

func checkHeaderEdits(f validate.Field, h *networking.Headers) {
	checkHeaderOperations(f.At("request"), h.GetRequest(), true)
	checkHeaderOperations(f.At("response"), h.GetResponse(), false)
}

func checkHeaderOperations(f validate.Field, ops *networking.Headers_HeaderOperations, ofRequest bool) {
	f.AtMost(len(ops.GetSet())+len(ops.GetAdd()), routemodel.MaxHeaderWrites, "headers to set and add")
	checkWrittenHeaders(f.At("set"), ops.GetSet(), ofRequest)
	checkWrittenHeaders(f.At("add"), ops.GetAdd(), ofRequest)
	for i, name := range ops.GetRemove() {
		checkEditableHeader(f.At("remove").Item(i), name)
	}
}

var envoyVariable = regexp.MustCompile(`%%|%[A-Z][A-Z_]{2,}(\(.*\))?%`)

func checkWrittenHeaders(f validate.Field, headers map[string]string, ofRequest bool) {
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		value := headers[name]
		if ofRequest && validate.IsAuthority(name) {
			f.At(name).URLPart(value)
			continue
		}
		checkEditableHeader(f, name)
		f.At(name).HeaderText(value)
		if envoyVariable.MatchString(value) {
			f.At(name).Warn(value, "is sent as written: Envoy's %VARIABLES% and %% are not expanded", "write the value itself")
		}
	}
}

func checkEditableHeader(f validate.Field, name string) {
	if validate.IsAuthority(name) || strings.HasPrefix(name, ":") {
		f.Invalid(name, "this header cannot be changed here", "use rewrite to change a request's path or authority")
		return
	}
	f.HeaderName(name)
}

// combinedWrites counts the headers that a rule and its only destination write together. It is zero
// unless both have edits.
func combinedWrites(rule *networking.HTTPRoute) int {
	shares := receiving(rule.GetRoute())
	if len(shares) != 1 || rule.GetHeaders() == nil || shares[0].GetHeaders() == nil {
		return 0
	}
	both := compileEdits(rule.GetHeaders()).Then(compileEdits(shares[0].GetHeaders()))
	return max(both.Request.Writes(), both.Response.Writes())
}

func compileEdits(h *networking.Headers) routemodel.Edits {
	request, host := compileHeaderEdits(h.GetRequest())
	response, _ := compileHeaderEdits(h.GetResponse())
	return routemodel.Edits{Host: host, Request: request, Response: response}
}

// compileHeaderEdits returns the Host apart, because Envoy changes it only by a rewrite.
func compileHeaderEdits(ops *networking.Headers_HeaderOperations) (edits routemodel.HeaderEdits, host string) {
	sorted := func(written map[string]string) (headers []routemodel.Header) {
		for _, name := range slices.Sorted(maps.Keys(written)) {
			if validate.IsAuthority(name) {
				host = cmp.Or(host, written[name])
			} else {
				headers = append(headers, routemodel.Header{Name: name, Value: written[name]})
			}
		}
		return headers
	}
	edits = routemodel.HeaderEdits{Remove: ops.GetRemove(), Set: sorted(ops.GetSet()), Add: sorted(ops.GetAdd())}
	return edits, host
}
