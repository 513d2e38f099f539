package virtualservice

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
)

const maxHeaderEdits = 1000 // Envoy's

func checkHeaderEdits(f validate.Field, h *networking.Headers) {
	checkHeaderOperations(f.At("request"), h.GetRequest(), true)
	checkHeaderOperations(f.At("response"), h.GetResponse(), false)
}

func checkHeaderOperations(f validate.Field, ops *networking.Headers_HeaderOperations, ofRequest bool) {
	f.AtMost(len(ops.GetSet())+len(ops.GetAdd()), maxHeaderEdits, "headers to set and add")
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
