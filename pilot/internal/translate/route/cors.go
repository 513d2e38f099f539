package route

import (
	"strconv"
	"strings"
	"time"

	corsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/cors/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
)

func cors(in *routemodel.CORS) *corsv3.CorsPolicy {
	policy := &corsv3.CorsPolicy{
		AllowMethods:                 strings.Join(in.Methods, ","),
		AllowHeaders:                 strings.Join(in.Headers, ","),
		ExposeHeaders:                strings.Join(in.ExposeHeaders, ","),
		ForwardNotMatchingPreflights: wrapperspb.Bool(in.ForwardUnmatched),
	}
	if in.Credentials != nil {
		policy.AllowCredentials = wrapperspb.Bool(*in.Credentials)
	}
	for _, origin := range in.Origins {
		policy.AllowOriginStringMatch = append(policy.AllowOriginStringMatch, stringMatch(origin))
	}
	if in.MaxAge != nil {
		policy.MaxAge = strconv.FormatInt(int64(time.Duration(*in.MaxAge)/time.Second), 10)
	}
	return policy
}
