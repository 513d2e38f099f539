package xds

import (
	"cmp"
	"iter"
	"slices"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// A Variant is one of the two forms of the protocol.
type Variant string

// The variants.
const (
	Delta           Variant = "delta"
	StateOfTheWorld Variant = "sotw"
)

// A request is a discovery request of either variant. A reconnecting client lists thousands of
// names and versions, nearly all of which the server has already, so they are read in place.
// Every string that comes from a request is a view: see [message.view].
type request struct {
	variant Variant
	raw     message
	buffer  *buffer // that raw is in

	typeURL, nonce string
	node           message
	nack           bool
	nackMessage    string
	nameCount      int
	versionCount   int
	hasVersion     bool // state of the world: the client has accepted a response, on some stream
}

func (r *request) fill(data mem.BufferSlice) {
	r.buffer = newBuffer()
	r.buffer.bytes = slices.Grow(r.buffer.bytes, data.Len())[:data.Len()]
	data.CopyTo(r.buffer.bytes)
	r.raw = r.buffer.bytes
}

// reset makes room for the next request, and ends all views of this one.
func (r *request) reset() {
	if r.buffer != nil {
		r.buffer.free()
	}
	*r = request{variant: r.variant}
}

func (r *request) parse() error {
	node, typeURL, nonce, nack := sotwNode, sotwTypeURL, sotwNonce, sotwError
	if r.variant == Delta {
		node, typeURL, nonce, nack = deltaNode, deltaTypeURL, deltaNonce, deltaError
	}
	err := r.raw.scan(func(field protowire.Number, value message) bool {
		switch field {
		case requestNames:
			r.nameCount++
		case node:
			r.node = value
		case typeURL:
			r.typeURL = value.view()
		case nonce:
			r.nonce = value.view()
		case nack:
			r.nack, r.nackMessage = true, value.text(statusMessage)
		case deltaVersions: // in the other variant this number is the nonce, matched above
			r.versionCount++
		case sotwVersion: // in the other variant this number is the node, matched above
			r.hasVersion = len(value) > 0
		}
		return true
	})
	switch {
	case err != nil:
		return status.Errorf(codes.InvalidArgument, "discovery request: %v", err)
	case r.typeURL == "":
		return status.Error(codes.InvalidArgument, "discovery request has no type_url")
	case len(r.typeURL) > maxTypeURLBytes:
		return status.Errorf(codes.InvalidArgument, "type_url is over the limit of %d bytes", maxTypeURLBytes)
	case r.nameCount > maxNames || r.versionCount > maxNames:
		return errTooManyNames
	}
	return nil
}

func (r *request) decodeNode() (*corev3.Node, error) {
	if len(r.node) > maxNodeBytes {
		return nil, status.Errorf(codes.InvalidArgument, "node is over the limit of %d bytes", maxNodeBytes)
	}
	// Envoy lists hundreds of extensions, which would cost more than the rest of an idle stream.
	lean := newBuffer()
	defer lean.free()
	node, err := new(corev3.Node), r.node.scan(func(field protowire.Number, value message) bool {
		if field != nodeExtensions {
			lean.bytes = appendString(lean.bytes, field, value.view())
		}
		return true
	})
	if err = cmp.Or(err, proto.Unmarshal(lean.bytes, node)); err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "node: %v", err)
	}
	if node.GetId() == "" {
		return nil, status.Error(codes.InvalidArgument, "the first request of a stream must carry a node with an id")
	}
	return node, nil
}

// names yields what a delta request subscribes to, or all that a state-of-the-world one wants.
func (r *request) names() iter.Seq[string] { return r.strings(requestNames) }

// unsubscribed yields the names that a delta request gives up.
func (r *request) unsubscribed() iter.Seq[string] { return r.strings(deltaUnsubscribe) }

func (r *request) strings(field protowire.Number) iter.Seq[string] {
	return func(yield func(string) bool) {
		for value := range r.raw.repeated(field) {
			if !yield(value.view()) {
				return
			}
		}
	}
}

// versions yields the name and version of each resource that a delta client already holds.
func (r *request) versions() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		if r.versionCount == 0 {
			return
		}
		for entry := range r.raw.repeated(deltaVersions) {
			if !yield(entry.pair()) {
				return
			}
		}
	}
}

// holdsExactly reports whether a delta client lists the names and versions of a set, and no others.
func (r *request) holdsExactly(set Set) bool {
	if r.versionCount != set.Len() {
		return false
	}
	var fingerprint uint64
	for name, version := range r.versions() {
		fingerprint += fingerprintOf(name, version)
	}
	return fingerprint == set.fingerprint
}
