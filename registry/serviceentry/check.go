package serviceentry

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fairway-mesh/fairway/registry/internal/convert"
)

// The limits of Istio's CRDs.
const (
	maxItems          = 256 // hosts, addresses, ports and labels
	maxEndpoints      = 4096
	maxEndpointPorts  = 128
	maxPlaceLength    = 2048 // a locality or a network
	maxAccountLength  = 253
	maxUnixPathLength = 107 // what sockaddr_un holds
)

// A checker converts one object, and collects its problems on the way.
type checker struct{ convert.Report }

func (c *checker) atMost(field string, count, limit int, unit string) {
	if count > limit {
		c.Invalid(field, "", fmt.Sprintf("has %d %s", count, unit), fmt.Sprintf("keep to the limit of %d", limit))
	}
}

// portName checks a port name, which Istio lets have capitals.
func (c *checker) portName(field, name string) {
	if len(validation.IsDNS1123Label(strings.ToLower(name))) > 0 {
		c.Invalid(field, name, "not a port name", "use 1 to 63 letters, digits and '-', beginning and ending with a letter or digit")
	}
}

// isDNSName reports whether a canonical name is a DNS name, and could not be taken for an IP address.
func isDNSName(name string) bool {
	last := ""
	for last = range strings.SplitSeq(name, ".") {
		if len(validation.IsDNS1123Label(last)) > 0 {
			return false
		}
	}
	return len(name) <= validation.DNS1123SubdomainMaxLength && strings.Trim(last, "0123456789") != ""
}
