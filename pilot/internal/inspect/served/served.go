// Package served reads the resources that a proxy is sent, as the proxy would. It knows nothing of
// the objects behind them, so it cannot say anything that is not served.
//
// [Envoy] and [Ztunnel] take a [Stream] through that config, and return each [Exit]:
//
//	listener, chain, TLS (envoy.go) ─► connection manager (manager.go) ─► route (router.go) ─► endpoint (upstream.go)
//	   ▲                                  tokens (token.go), RBAC (rbac.go)                        │
//	   └──────────────────────────────────── an internal listener ◄────────────────────────────────┘
//
// A filter or a matcher that they do not know ends the stream as [Unknown].
package served

import (
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/fairway-mesh/fairway/xds"
)

// A Config is all that one proxy is sent.
type Config struct{ xds.Snapshot }

// Names returns those of the resources of one type, sorted.
func (c Config) Names(typeURL string) (names []string) {
	for name := range c.Get(typeURL).All() {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

// A Share is the part of a route's traffic that goes to one cluster.
type Share struct {
	Cluster string
	Percent float64
}

type messagePointer[M any] interface {
	*M
	proto.Message
}

// decode returns a resource, or nil if the proxy has none of that name.
func decode[M any, P messagePointer[M]](c Config, typeURL, name string) P {
	message := P(new(M))
	if r, found := c.Get(typeURL).Get(name); !found || proto.Unmarshal(r.Bytes(), message) != nil {
		return nil
	}
	return message
}

// unpack returns an extension's config, or nil if it is of another type.
func unpack[M any, P messagePointer[M]](config *anypb.Any) P {
	message := P(new(M))
	if config == nil || config.UnmarshalTo(message) != nil {
		return nil
	}
	return message
}

// inPercent turns shares that hold weights into percentages.
func inPercent(weighted []Share) []Share {
	var total float64
	for _, share := range weighted {
		total += share.Percent
	}
	for i := range weighted {
		weighted[i].Percent = 100 * weighted[i].Percent / total
	}
	return weighted
}

// Percent prints a percentage, and rounds none to 0% or 100%.
func Percent(percent float64) string {
	const sumError = 1e-6 // by which rounded shares may miss the whole
	if percent > 100-sumError {
		percent = 100
	}
	for digits := 1; ; digits++ {
		text := strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(percent, 'f', digits, 64), "0"), ".")
		if text != "0" && text != "100" || percent == 0 || percent == 100 {
			return text + "%"
		}
	}
}
