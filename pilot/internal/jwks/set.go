// Package jwks reads JSON Web Key Sets, and fetches those that RequestAuthentications refer to.
//
// The URLs are the tenants', and the network is the control plane's. So a fetch reaches only the
// addresses that a [Guard] permits, and nothing of a response is passed on but its public keys,
// written anew: not to a proxy, and not in a report.
package jwks

import (
	"crypto/elliptic"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
)

const (
	maxDocumentBytes = 1 << 20
	maxSetBytes      = 64 << 10 // as it is sent to proxies
)

// A Set is a key set that Envoy accepts, as JSON. Equal keys give an equal Set. The empty Set has no keys.
type Set string

var (
	errNoSet    = errors.New(`not a JSON object with a list of "keys"`)
	errNoKeys   = errors.New("has no key that can verify a token")
	errTooLarge = fmt.Errorf("is over the limit of %d KiB of keys, or of %d MiB in all", maxSetBytes>>10, maxDocumentBytes>>20)
)

// ParseInline reads a set that is written in a policy, which may have symmetric keys. Skipped says
// why the first of the keys that have been left out is unusable.
func ParseInline(text string) (set Set, skipped string, err error) { return parse([]byte(text), true) }

func parse(document []byte, symmetric bool) (set Set, skipped string, err error) {
	var written struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if len(document) > maxDocumentBytes {
		return "", "", errTooLarge
	}
	if json.Unmarshal(document, &written) != nil || written.Keys == nil {
		return "", "", errNoSet
	}
	var keys []string
	for i, raw := range written.Keys {
		k, err := parseKey(raw, symmetric)
		if err == nil {
			keys = append(keys, k.String())
		} else if skipped == "" {
			skipped = fmt.Sprintf("keys[%d] is left out: %v", i, err)
		}
	}
	switch set = setOf(keys); {
	case len(keys) == 0 && skipped != "":
		return "", "", fmt.Errorf("%w; %s", errNoKeys, skipped)
	case len(keys) == 0:
		return "", "", errNoKeys
	case len(set) > maxSetBytes:
		return "", "", errTooLarge
	}
	return set, skipped, nil
}

// setOf sorts the keys, since some issuers shuffle them.
func setOf(keys []string) Set {
	slices.Sort(keys)
	return Set(`{"keys":[` + strings.Join(slices.Compact(keys), ",") + "]}")
}

// Unverifiable returns a set that verifies no token, for Envoy refuses an empty one. Its key is a
// point that is derived from a hash, so nobody has the private key.
var Unverifiable = sync.OnceValue(func() Set {
	for seed := sha256.Sum256([]byte("no keys")); ; seed = sha256.Sum256(seed[:]) {
		if x, y := elliptic.UnmarshalCompressed(elliptic.P256(), append([]byte{2}, seed[:]...)); x != nil {
			k := key{Type: "EC", ID: "no-keys", Curve: "P-256", X: encode(seed[:]), Y: encode(y.FillBytes(make([]byte, len(seed))))}
			return setOf([]string{k.String()})
		}
	}
})
