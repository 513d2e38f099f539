package jwks

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"time"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/registry"
)

// SourceName is the Source of the records that fetches yield.
const SourceName = "jwks"

// An Origin is where a namespace gets a key set. Namespaces share no fetch, so none can slow another's.
type Origin struct {
	Namespace string
	URL       string
	Discover  bool // URL is an OpenID issuer's, whose configuration gives that of the keys
}

// String returns the URL without its password.
func (o Origin) String() string {
	u, _ := url.Parse(o.URL)
	return u.Redacted()
}

func (o Origin) ref() registry.Ref {
	name := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, o.Discover, o.URL)))
	return registry.Ref{Source: SourceName, Kind: "KeySet", Namespace: o.Namespace, Name: name}
}

// A Request is one rule's need of a key set.
type Request struct {
	Origin
	Timeout time.Duration
}

// Demand is the requests of each policy that has any.
type Demand = pmap.Map[[]Request]

// A Result is what the fetches from an origin have come to. It is zero until the first has ended,
// and has both fields while earlier keys stand in.
type Result struct {
	Keys  Set
	Fault Fault
}

// results are kept in the config store, like objects of a kind.
var results = &configstore.Kind[Result]{
	Equal: incr.Same[Result],
	Keys:  func(o *configstore.Object[Result]) []configstore.Key { return []configstore.Key{keyOf(o.Ref)} },
}

func keyOf(ref registry.Ref) configstore.Key {
	return configstore.Key{Namespace: ref.Namespace, Name: ref.Name}
}

// Record returns the record that delivers a result.
func Record(from Origin, result Result) registry.Record {
	return registry.Record{Ref: from.ref(), Value: results.New(from.ref(), result)}
}

// ResultOf returns that of an origin.
func ResultOf(c *incr.Ctx, s *configstore.Store, from Origin) Result {
	for _, o := range configstore.Group[Result](c, s, keyOf(from.ref())).All() {
		return o.Spec
	}
	return Result{}
}

// Pending reports whether the first fetch of anything that is in demand has yet to end.
func Pending(c *incr.Ctx, s *configstore.Store, demand Demand) bool {
	for origin := range longestTimeouts(demand) {
		if ResultOf(c, s, origin) == (Result{}) {
			return true
		}
	}
	return false
}
