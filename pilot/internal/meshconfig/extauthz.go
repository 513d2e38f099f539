package meshconfig

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	"google.golang.org/protobuf/types/known/durationpb"
	mesh "istio.io/api/mesh/v1alpha1"

	"github.com/fairway-mesh/fairway/pilot/internal/logformat"
)

// ExtAuthz is a provider that decides on the requests of CUSTOM policies.
type ExtAuthz struct {
	Timeout         time.Duration
	FailOpen        bool
	StatusOnError   int
	ClearRouteCache bool
	Body            CheckedBody

	// The rest are for a provider that speaks HTTP. In the lists, a star may stand at either end of a name.
	PathPrefix        string
	RequestHeaders    []string
	AddedHeaders      []AddedHeader
	UpstreamOnAllow   []string
	DownstreamOnAllow []string
	DownstreamOnDeny  []string
}

// CheckedBody says how much of a request's body a provider is sent. The zero CheckedBody is none.
type CheckedBody struct {
	MaxBytes         uint32
	Partial, AsBytes bool
}

// An AddedHeader is one that only the provider is sent. Its value may have the operators of an access log.
type AddedHeader struct{ Name, Format string }

const defaultCheckTimeout = 10 * time.Minute // Istio's

// extAuthzFields are those that both protocols have.
type extAuthzFields interface {
	GetTimeout() *durationpb.Duration
	GetFailOpen() bool
	GetStatusOnError() string
	GetClearRouteCache() bool
	GetIncludeRequestBodyInCheck() *mesh.MeshConfig_ExtensionProvider_EnvoyExternalAuthorizationRequestBody
}

func (b *builder) extAuthz(path string, written extAuthzFields) *ExtAuthz {
	a := &ExtAuthz{Timeout: defaultCheckTimeout, FailOpen: written.GetFailOpen(), ClearRouteCache: written.GetClearRouteCache()}
	if timeout := written.GetTimeout(); timeout != nil {
		a.Timeout = timeout.AsDuration()
	}
	if a.Timeout < time.Millisecond || a.Timeout > 24*time.Hour {
		b.invalid(path+".timeout", a.Timeout.String(), "out of range", "allow from 1ms to 24h")
	}
	a.StatusOnError, _ = strconv.Atoi(cmp.Or(written.GetStatusOnError(), "403"))
	if !isErrorStatus(a.StatusOnError) {
		b.invalid(path+".statusOnError", written.GetStatusOnError(), "not an HTTP status that Envoy can answer with", `write one such as "403" or "503"`)
	}
	if body := written.GetIncludeRequestBodyInCheck(); body != nil {
		a.Body = CheckedBody{body.GetMaxRequestBytes(), body.GetAllowPartialMessage(), body.GetPackAsBytes()}
		if a.Body.MaxBytes == 0 {
			b.invalid(path+".includeRequestBodyInCheck.maxRequestBytes", "", "is required", "write a size such as 8192")
		}
	}
	return a
}

// isErrorStatus reports whether a code is a final one, and in Envoy's list.
func isErrorStatus(code int) bool {
	unlisted := []int{http.StatusTeapot, http.StatusTooEarly, http.StatusUnavailableForLegalReasons}
	return code >= http.StatusOK && http.StatusText(code) != "" && !slices.Contains(unlisted, code)
}

func (b *builder) extAuthzGRPC(path string, written *mesh.MeshConfig_ExtensionProvider_EnvoyExternalAuthorizationGrpcProvider) (*ExtAuthz, ProviderService) {
	return b.extAuthz(path, written), b.providerService(path, written.GetService(), written.GetPort(), true)
}

func (b *builder) extAuthzHTTP(path string, written *mesh.MeshConfig_ExtensionProvider_EnvoyExternalAuthorizationHttpProvider) (*ExtAuthz, ProviderService) {
	a := b.extAuthz(path, written)
	a.PathPrefix = written.GetPathPrefix()
	if a.PathPrefix != "" && (a.PathPrefix[0] != '/' || strings.ContainsFunc(a.PathPrefix, func(r rune) bool { return r <= ' ' || r > '~' })) {
		b.invalid(path+".pathPrefix", a.PathPrefix, "not the start of a path", "write one such as /check")
	}
	a.RequestHeaders = b.headerPatterns(path+".includeRequestHeadersInCheck", written.GetIncludeRequestHeadersInCheck())
	if len(a.RequestHeaders) == 0 {
		a.RequestHeaders = b.headerPatterns(path+".includeHeadersInCheck", written.GetIncludeHeadersInCheck()) //nolint:staticcheck // Istio still reads the older name
	}
	a.UpstreamOnAllow = b.headerPatterns(path+".headersToUpstreamOnAllow", written.GetHeadersToUpstreamOnAllow())
	a.DownstreamOnAllow = b.headerPatterns(path+".headersToDownstreamOnAllow", written.GetHeadersToDownstreamOnAllow())
	a.DownstreamOnDeny = b.headerPatterns(path+".headersToDownstreamOnDeny", written.GetHeadersToDownstreamOnDeny())
	added := written.GetIncludeAdditionalHeadersInCheck()
	for _, name := range slices.Sorted(maps.Keys(added)) {
		a.AddedHeaders = append(a.AddedHeaders, b.addedHeader(path+".includeAdditionalHeadersInCheck."+name, name, added[name]))
	}
	return a, b.providerService(path, written.GetService(), written.GetPort(), false)
}

func (b *builder) addedHeader(field, name, format string) AddedHeader {
	const maxBytes = 8192
	if !httpguts.ValidHeaderFieldName(name) || strings.EqualFold(name, "host") || len(name) > maxBytes {
		b.invalid(field, "", "not a header that can be added", "use letters, digits and '-', and any name but host")
	}
	if !httpguts.ValidHeaderFieldValue(format) || len(format) > maxBytes {
		b.invalid(field, "", "not a header's value", fmt.Sprintf("write one line of at most %d bytes", maxBytes))
	} else {
		b.checkFormat(field, format, logformat.CheckText)
	}
	return AddedHeader{name, format}
}

func (b *builder) headerPatterns(field string, patterns []string) []string {
	for i, pattern := range patterns {
		name, starred := strings.CutPrefix(pattern, "*")
		if !starred {
			name = strings.TrimSuffix(pattern, "*")
		}
		if !httpguts.ValidHeaderFieldName(strings.TrimPrefix(name, ":")) || strings.Contains(name, "*") {
			b.invalid(fmt.Sprintf("%s[%d]", field, i), pattern, "not a header's name", "write one such as cookie, x-auth-* or *-id")
		}
	}
	return patterns
}
