package authz

import (
	"slices"

	accesslogv3 "github.com/envoyproxy/go-control-plane/envoy/config/accesslog/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	streamv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/access_loggers/stream/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/hbone"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// AuditLog returns the logger of what AUDIT policies match, if any has a rule for a port, or with zero for any.
func AuditLog(port uint16, policies []*authzpolicy.Object, trust Trust) []*accesslogv3.AccessLog {
	e := enforcer{can: everything, port: port}
	if !slices.ContainsFunc(policies, func(policy *authzpolicy.Object) bool {
		return policy.Spec.Audits() && !policy.Spec.DryRun && e.hasRules(policy)
	}) {
		return nil
	}
	if trust.Tunnelled {
		return []*accesslogv3.AccessLog{tunnelledAuditLog}
	}
	return []*accesslogv3.AccessLog{auditLog}
}

// auditFields leave out the query, which may have a token.
var auditFields = map[string]string{
	"log":                   "audit",
	"start_time":            "%START_TIME%",
	"source_address":        "%DOWNSTREAM_REMOTE_ADDRESS%",
	"destination_address":   "%DOWNSTREAM_LOCAL_ADDRESS%",
	"issuer":                "%DYNAMIC_METADATA(" + typed.JWTFilter + ":" + typed.JWTPayload + ":iss)%",
	"subject":               "%DYNAMIC_METADATA(" + typed.JWTFilter + ":" + typed.JWTPayload + ":sub)%",
	"method":                "%REQ(:METHOD)%",
	"authority":             "%REQ(:AUTHORITY)%",
	"path":                  "%PATH(NQ:ORIG_OR_PATH)%",
	"request_id":            "%REQ(X-REQUEST-ID)%",
	"response_code":         "%RESPONSE_CODE%",
	"response_code_details": "%RESPONSE_CODE_DETAILS%",
}

var auditLog, tunnelledAuditLog = newAuditLog("%DOWNSTREAM_PEER_URI_SAN%"), newAuditLog(hbone.Peer)

func newAuditLog(principal string) *accesslogv3.AccessLog {
	line := &structpb.Struct{Fields: map[string]*structpb.Value{"source_principal": structpb.NewStringValue(principal)}}
	for key, format := range auditFields {
		line.Fields[key] = structpb.NewStringValue(format)
	}
	stdout := &streamv3.StdoutAccessLog{AccessLogFormat: &streamv3.StdoutAccessLog_LogFormat{
		LogFormat: &corev3.SubstitutionFormatString{Format: &corev3.SubstitutionFormatString_JsonFormat{JsonFormat: line}},
	}}
	marked := typed.Metadata("envoy.common", []string{"access_log_hint"}, &matcherv3.ValueMatcher{MatchPattern: &matcherv3.ValueMatcher_BoolMatch{BoolMatch: true}})
	return &accesslogv3.AccessLog{
		Name: "envoy.access_loggers.stdout", ConfigType: &accesslogv3.AccessLog_TypedConfig{TypedConfig: typed.Any(stdout)},
		Filter: &accesslogv3.AccessLogFilter{FilterSpecifier: &accesslogv3.AccessLogFilter_MetadataFilter{
			MetadataFilter: &accesslogv3.MetadataFilter{Matcher: marked, MatchIfKeyNotFound: wrapperspb.Bool(false)},
		}},
	}
}
