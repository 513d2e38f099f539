package virtualservice

import (
	"fmt"
	"iter"

	networking "istio.io/api/networking/v1alpha3"
)

// A place is where a destination is in a VirtualService.
type place struct {
	format      string
	rule, index int
}

func (f place) String() string {
	if f.index < 0 {
		return fmt.Sprintf(f.format, f.rule)
	}
	return fmt.Sprintf(f.format, f.rule, f.index)
}

// destinations yields everywhere that a VirtualService sends or mirrors traffic.
func destinations(spec *networking.VirtualService) iter.Seq2[place, *networking.Destination] {
	return func(yield func(place, *networking.Destination) bool) {
		for i, rule := range spec.GetHttp() {
			if !yieldEach(yield, "spec.http[%d].route[%d].destination", i, rule.GetRoute()) ||
				!yieldEach(yield, "spec.http[%d].mirrors[%d].destination", i, rule.GetMirrors()) ||
				rule.GetMirror() != nil && !yield(place{"spec.http[%d].mirror", i, -1}, rule.GetMirror()) {
				return
			}
		}
		for i, rule := range spec.GetTls() {
			if !yieldEach(yield, "spec.tls[%d].route[%d].destination", i, rule.GetRoute()) {
				return
			}
		}
		for i, rule := range spec.GetTcp() {
			if !yieldEach(yield, "spec.tcp[%d].route[%d].destination", i, rule.GetRoute()) {
				return
			}
		}
	}
}

type destined interface {
	GetDestination() *networking.Destination
}

func yieldEach[D destined](yield func(place, *networking.Destination) bool, format string, rule int, list []D) bool {
	for i, item := range list {
		if !yield(place{format, rule, i}, item.GetDestination()) {
			return false
		}
	}
	return true
}
