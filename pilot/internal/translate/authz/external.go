package authz

import (
	"slices"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	rbacv3 "github.com/envoyproxy/go-control-plane/envoy/config/rbac/v3"
	extauthzv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_authz/v3"
	httprbacv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/rbac/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// A Delegation is the CUSTOM policies of one provider.
type Delegation struct {
	Provider *meshconfig.Provider
	Policies []*authzpolicy.Object
}

// Delegate takes out the policies that a provider is to be asked about. A dry run asks nobody.
func Delegate(mesh *meshconfig.Config, policies []*authzpolicy.Object) (delegated []Delegation, rest []*authzpolicy.Object) {
	for _, policy := range policies {
		provider := authzpolicy.ProviderOf(mesh, policy)
		if provider == nil || policy.Spec.DryRun {
			rest = append(rest, policy)
			continue
		}
		i := slices.IndexFunc(delegated, func(d Delegation) bool { return d.Provider == provider })
		if i < 0 {
			i, delegated = len(delegated), append(delegated, Delegation{Provider: provider})
		}
		delegated[i].Policies = append(delegated[i].Policies, policy)
	}
	return delegated, rest
}

// ProviderServices returns the servers that a proxy with these policies calls.
func ProviderServices(mesh *meshconfig.Config, policies []*authzpolicy.Object) (services []meshconfig.ProviderService) {
	delegated, _ := Delegate(mesh, policies)
	for _, d := range delegated {
		services = append(services, d.Provider.Service)
	}
	return services
}

// ExternalPrefix starts the statistics and metadata of the rules that say whether a provider is asked.
const ExternalPrefix = "istio_ext_authz_"

var rulesMatched = typed.Metadata(httpFilter, []string{ExternalPrefix + "shadow_engine_result"}, typed.StringValue(typed.Exact("denied")))

// ExternalFiltersOn returns two filters for each provider that has rules for a port, or with zero for
// any. The first only notes whether a rule matches, and the second then asks the provider.
func ExternalFiltersOn(port uint16, delegated []Delegation, trust Trust) (filters []*hcmv3.HttpFilter) {
	for _, d := range delegated {
		var rules *rbacv3.RBAC
		for _, policy := range d.Policies {
			rules = withPolicy(rules, policy, enforcer{trust: trust, can: everything, port: port})
		}
		if rules != nil {
			filters = append(filters,
				typed.HTTPFilter(httpFilter, &httprbacv3.RBAC{ShadowRules: rules, ShadowRulesStatPrefix: ExternalPrefix}),
				typed.HTTPFilter("envoy.filters.http.ext_authz", check(d.Provider)))
		}
	}
	return filters
}

func check(provider *meshconfig.Provider) *extauthzv3.ExtAuthz {
	settings, service := provider.ExtAuthz, provider.Service
	config := &extauthzv3.ExtAuthz{
		TransportApiVersion: corev3.ApiVersion_V3, FilterEnabledMetadata: rulesMatched,
		FailureModeAllow: settings.FailOpen, ClearRouteCache: settings.ClearRouteCache,
		StatusOnError:  &typev3.HttpStatus{Code: typev3.StatusCode(settings.StatusOnError)},
		AllowedHeaders: headerList(settings.RequestHeaders),
	}
	if body := settings.Body; body.MaxBytes > 0 {
		config.WithRequestBody = &extauthzv3.BufferSettings{MaxRequestBytes: body.MaxBytes, AllowPartialMessage: body.Partial, PackAsBytes: body.AsBytes}
	}
	if !service.GRPC {
		config.Services = &extauthzv3.ExtAuthz_HttpService{HttpService: httpService(settings, service)}
		return config
	}
	config.Services = &extauthzv3.ExtAuthz_GrpcService{GrpcService: &corev3.GrpcService{
		TargetSpecifier: &corev3.GrpcService_EnvoyGrpc_{EnvoyGrpc: &corev3.GrpcService_EnvoyGrpc{ClusterName: service.Cluster(), Authority: service.Hostname}},
		Timeout:         durationpb.New(settings.Timeout),
	}}
	return config
}

func httpService(settings *meshconfig.ExtAuthz, service meshconfig.ProviderService) *extauthzv3.HttpService {
	request := new(extauthzv3.AuthorizationRequest)
	for _, header := range settings.AddedHeaders {
		request.HeadersToAdd = append(request.HeadersToAdd, &corev3.HeaderValue{Key: header.Name, Value: header.Format})
	}
	return &extauthzv3.HttpService{
		ServerUri: &corev3.HttpUri{
			Uri: "http://" + service.Authority(), HttpUpstreamType: &corev3.HttpUri_Cluster{Cluster: service.Cluster()}, Timeout: durationpb.New(settings.Timeout),
		},
		PathPrefix: settings.PathPrefix, AuthorizationRequest: request,
		AuthorizationResponse: &extauthzv3.AuthorizationResponse{
			AllowedUpstreamHeaders:        headerList(settings.UpstreamOnAllow),
			AllowedClientHeaders:          headerList(settings.DownstreamOnDeny),
			AllowedClientHeadersOnSuccess: headerList(settings.DownstreamOnAllow),
		},
	}
}

func headerList(patterns []string) *matcherv3.ListStringMatcher {
	if len(patterns) == 0 {
		return nil
	}
	list := new(matcherv3.ListStringMatcher)
	for _, value := range patterns {
		matcher := parsePattern(value).matcher()
		matcher.IgnoreCase = true
		list.Patterns = append(list.Patterns, matcher)
	}
	return list
}
