package routemodel

import "time"

// An Action is what happens to a request. Exactly one of its first three fields is set.
type Action struct {
	Forward  *Forward  `json:"forward,omitempty"`
	Redirect *Redirect `json:"redirect,omitempty"`
	Respond  *Response `json:"respond,omitempty"`

	Edits Edits  `json:"edits,omitzero"` // applied after a backend's own
	Fault *Fault `json:"fault,omitempty"`
	CORS  *CORS  `json:"cors,omitempty"`
}

// A Forward sends requests to backends.
type Forward struct {
	Backends []Backend `json:"backends"` // at least one
	// InvalidStatus answers the share of an invalid backend: 500, or else 503.
	InvalidStatus int         `json:"invalidStatus,omitempty"`
	Path          PathRewrite `json:"path,omitzero"`
	Timeout       Duration    `json:"timeout,omitempty"` // zero for none
	Retry         Retry       `json:"retry,omitzero"`
	Mirrors       []Mirror    `json:"mirrors,omitempty"`
}

// A PathRewrite changes a path, and keeps the query. The zero PathRewrite changes nothing.
type PathRewrite struct {
	Kind    RewriteKind `json:"kind,omitempty"`
	Pattern string      `json:"pattern,omitempty"` // for ReplaceRegex
	Value   string      `json:"value,omitempty"`
}

// A RewriteKind says which part of a path is replaced.
type RewriteKind string

// The kinds of rewrite.
const (
	ReplacePath    RewriteKind = "path"
	ReplaceMatched RewriteKind = "matched" // what the rule's path match took
	ReplaceRegex   RewriteKind = "regex"   // the value may refer to groups as \1 to \9
)

// A Retry says when a request is sent again. The zero Retry never does.
type Retry struct {
	Attempts      uint32   `json:"attempts"`     // after the first
	On            []string `json:"on,omitempty"` // Envoy's conditions
	Statuses      []uint32 `json:"statuses,omitempty"`
	PerTryTimeout Duration `json:"perTryTimeout,omitempty"`
	Backoff       Duration `json:"backoff,omitempty"`
	// OtherHosts says whether a retry avoids the hosts that were tried. If nil, it does unless the
	// cluster hashes.
	OtherHosts      *bool `json:"otherHosts,omitempty"`
	OtherLocalities bool  `json:"otherLocalities,omitempty"`
}

// OnStatuses is the condition that makes [Retry.Statuses] count.
const OnStatuses = "retriable-status-codes"

// DefaultRetry returns the policy of a rule that states none.
func DefaultRetry() Retry {
	return Retry{Attempts: 2, On: []string{"connect-failure", "refused-stream", "unavailable", "cancelled", OnStatuses}}
}

// A Mirror gets copies of requests.
type Mirror struct {
	Destination Destination `json:"destination"`
	Percent     float64     `json:"percent"` // above zero
}

// A Redirect answers with another location. What it leaves empty stays as in the request.
type Redirect struct {
	Status      int         `json:"status"`
	Scheme      string      `json:"scheme,omitempty"`
	Host        string      `json:"host,omitempty"`
	Port        uint16      `json:"port,omitempty"`
	DerivedPort DerivedPort `json:"derivedPort,omitempty"` // in place of Port
	Path        PathRewrite `json:"path,omitzero"`
}

// A DerivedPort is where a redirect takes its port from.
type DerivedPort string

// The sources of a redirect's port.
const (
	SchemePort   DerivedPort = "scheme"
	ListenerPort DerivedPort = "listener"
)

// A Response is given by the proxy itself.
type Response struct {
	Status int    `json:"status"`
	Text   string `json:"text,omitempty"`
	Bytes  []byte `json:"bytes,omitempty"` // in place of Text
}

// A Fault delays or fails some requests on purpose.
type Fault struct {
	Delay        Duration `json:"delay,omitempty"`
	DelayPercent float64  `json:"delayPercent,omitempty"`
	HTTPStatus   uint32   `json:"httpStatus,omitempty"`
	GRPCStatus   *uint32  `json:"grpcStatus,omitempty"` // in place of HTTPStatus
	AbortPercent float64  `json:"abortPercent,omitempty"`
}

// CORS is a policy for cross-origin requests.
type CORS struct {
	Origins       []StringMatch `json:"origins,omitempty"` // exactly "*" allows any
	Methods       []string      `json:"methods,omitempty"`
	Headers       []string      `json:"headers,omitempty"`
	ExposeHeaders []string      `json:"exposeHeaders,omitempty"`
	Credentials   *bool         `json:"credentials,omitempty"`
	MaxAge        *Duration     `json:"maxAge,omitempty"`
	// ForwardUnmatched passes on the preflight requests of other origins, instead of answering them.
	ForwardUnmatched bool `json:"forwardUnmatched,omitempty"`
}

// A Duration prints like "1.5s".
type Duration time.Duration

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }
