package observe

import (
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/protobuf/types/known/structpb"
)

// logFields are the default log's, in the order and under the keys that parsers of Istio's expect.
// In a line of text, each stands between its before and after.
var logFields = []struct{ before, key, operator, after string }{
	{"[", "start_time", "START_TIME", "]"},
	{`"`, "method", "REQ(:METHOD)", ""},
	{"", "path", "REQ(X-ENVOY-ORIGINAL-PATH?:PATH)", ""},
	{"", "protocol", "PROTOCOL", `"`},
	{"", "response_code", "RESPONSE_CODE", ""},
	{"", "response_flags", "RESPONSE_FLAGS", ""},
	{"", "response_code_details", "RESPONSE_CODE_DETAILS", ""},
	{"", "connection_termination_details", "CONNECTION_TERMINATION_DETAILS", ""},
	{`"`, "upstream_transport_failure_reason", "UPSTREAM_TRANSPORT_FAILURE_REASON", `"`},
	{"", "bytes_received", "BYTES_RECEIVED", ""},
	{"", "bytes_sent", "BYTES_SENT", ""},
	{"", "duration", "DURATION", ""},
	{"", "upstream_service_time", "RESP(X-ENVOY-UPSTREAM-SERVICE-TIME)", ""},
	{`"`, "x_forwarded_for", "REQ(X-FORWARDED-FOR)", `"`},
	{`"`, "user_agent", "REQ(USER-AGENT)", `"`},
	{`"`, "request_id", "REQ(X-REQUEST-ID)", `"`},
	{`"`, "authority", "REQ(:AUTHORITY)", `"`},
	{`"`, "upstream_host", "UPSTREAM_HOST", `"`},
	{"", "upstream_cluster", "UPSTREAM_CLUSTER_RAW", ""},
	{"", "upstream_local_address", "UPSTREAM_LOCAL_ADDRESS", ""},
	{"", "downstream_local_address", "DOWNSTREAM_LOCAL_ADDRESS", ""},
	{"", "downstream_remote_address", "DOWNSTREAM_REMOTE_ADDRESS", ""},
	{"", "requested_server_name", "REQUESTED_SERVER_NAME", ""},
	{"", "route_name", "ROUTE_NAME", ""},
}

// logText returns a text format, or for none the default, without a line's end.
func logText(format string) string {
	if format == "" {
		for _, f := range logFields {
			format += f.before + "%" + f.operator + "%" + f.after + " "
		}
	}
	return strings.TrimRight(format, " \n")
}

func logObject(format string) *corev3.SubstitutionFormatString {
	object := new(structpb.Struct)
	if object.UnmarshalJSON([]byte(format)) != nil { // only the empty format fails: mesh config has checked any other
		object.Fields = map[string]*structpb.Value{}
		for _, f := range logFields {
			object.Fields[f.key] = structpb.NewStringValue("%" + f.operator + "%")
		}
	}
	return &corev3.SubstitutionFormatString{Format: &corev3.SubstitutionFormatString_JsonFormat{JsonFormat: object}}
}
