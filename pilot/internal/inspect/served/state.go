package served

import (
	"cmp"
	"maps"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	statev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/common/set_filter_state/v3"
	"google.golang.org/protobuf/types/known/structpb"
)

// The keys of filter state and metadata that Envoy itself reads.
const (
	originalDst   = "envoy.filters.listener.original_dst"
	remoteState   = originalDst + ".remote_ip"
	clusterState  = "envoy.tcp_proxy.cluster"
	alpnState     = "envoy.network.application_protocols"
	namesState    = "envoy.network.upstream_subject_alt_names"
	dialledState  = "envoy.network.transport_socket.original_dst_address"
	noneInFormats = "-"
)

func (v *visit) setState(values []*statev3.FilterStateValue) {
	v.state, v.shared = with(v.state, nil), with(v.shared, nil)
	for _, value := range values {
		text := v.format(formatOf(value))
		if value.GetFormatString().GetOmitEmptyValues() && text == noneInFormats {
			text = ""
		}
		if text == "" && value.GetSkipIfEmpty() {
			continue
		}
		v.state[value.GetObjectKey()] = text
		if value.GetSharedWithUpstream() != statev3.FilterStateValue_NONE {
			v.shared[value.GetObjectKey()] = text
		}
	}
}

// with returns a new map that has the entries of both.
func with[V any](old, more map[string]V) map[string]V {
	all := make(map[string]V, len(old)+len(more))
	maps.Copy(all, old)
	maps.Copy(all, more)
	return all
}

func formatOf(value *statev3.FilterStateValue) string {
	return value.GetFormatString().GetTextFormatSource().GetInlineString()
}

// The forms of CEL that are evaluated. Any other yields an opaque text.
var (
	stateInCEL = regexp.MustCompile(`^string\(filter_state\['([^']*)'\]\)(?: == '' \? '([^']*)' : '')?$`)
	shareInCEL = regexp.MustCompile(`^%CEL\(.*connection\.id.* < (\d+)u \? '([^']*)' : ''\)%$`)
)

func (v *visit) cel(expression string) string {
	switch parts := stateInCEL.FindStringSubmatch(expression); {
	case parts == nil:
		return opaque
	case parts[2] == "":
		return v.state[parts[1]]
	case v.state[parts[1]] == "":
		return parts[2]
	}
	return ""
}

// splitBy returns the shares of a TCP proxy's connections that some values give to other clusters by a hash of
// the connection's number, or nil if they do something else. The last value that holds wins.
func splitBy(values []*statev3.FilterStateValue) (shares []Share) {
	var taken float64
	for _, value := range slices.Backward(values) {
		parts := shareInCEL.FindStringSubmatch(formatOf(value))
		if parts == nil || value.GetObjectKey() != clusterState {
			return nil
		}
		below, _ := strconv.ParseFloat(parts[1], 64)
		name, _ := strconv.Unquote(`"` + parts[2] + `"`) // its escapes are Go's too
		percent := math.Round(below/(1<<32)*1e6) / 1e4
		shares, taken = append(shares, Share{name, percent - taken}), percent
	}
	return shares
}

var formatOperator = regexp.MustCompile(`%%|%([A-Z_0-9]+)(?:\((.*?)\))?%`)

// format expands one of Envoy's format strings. An operator that it does not know yields an opaque text.
func (v *visit) format(text string) string {
	return formatOperator.ReplaceAllStringFunc(text, func(written string) string {
		parts := formatOperator.FindStringSubmatch(written)
		if parts[1] == "CEL" {
			return v.cel(parts[2])
		}
		return cmp.Or(v.operator(parts[1], parts[2]), noneInFormats)
	})
}

func (v *visit) operator(name, argument string) string {
	switch name {
	case "":
		return "%"
	case "DOWNSTREAM_LOCAL_ADDRESS":
		return addressText(v.Address, v.Port)
	case "DOWNSTREAM_LOCAL_ADDRESS_WITHOUT_PORT":
		return addressText(v.Address, 0)
	case "DOWNSTREAM_DIRECT_REMOTE_ADDRESS", "DOWNSTREAM_DIRECT_REMOTE_ADDRESS_WITHOUT_PORT":
		return addressText(v.Source, 0)
	case "DOWNSTREAM_PEER_URI_SAN":
		return v.peer
	case "REQ":
		if name := strings.ToLower(argument); v.Request != nil && !v.Request.mayHaveEdited(name) && !strings.Contains(name, "?") {
			return v.Request.Headers[name]
		}
	case "FILTER_STATE":
		return v.state[strings.TrimSuffix(argument, ":PLAIN")]
	case "DYNAMIC_METADATA":
		path := strings.Split(argument, ":")
		value := structpb.NewStructValue(v.metadata[path[0]])
		for _, key := range path[1:] {
			value = value.GetStructValue().GetFields()[key]
		}
		return value.GetStringValue()
	}
	return opaque
}

func addressText(address netip.Addr, port uint16) string {
	switch {
	case !address.IsValid():
		return opaque
	case port == 0:
		return address.String()
	}
	return netip.AddrPortFrom(address, port).String()
}
