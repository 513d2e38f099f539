package xds

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"unique"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// A digest is a truncated SHA-256.
type digest [16]byte

func digestOf(data []byte) digest {
	sum := sha256.Sum256(data)
	return digest(sum[:len(digest{})])
}

func (d digest) String() string { return base64.RawURLEncoding.EncodeToString(d[:]) }

// A Resource is a named message, encoded and ready to send. It never changes.
type Resource struct {
	typeURL, name, version string

	// delta is the resource as a field of a delta response, and sotw, which is the tail of the
	// same bytes, as a field of a state-of-the-world response. Both are followed by parts.
	delta, sotw mem.SliceBuffer
	parts       []*Part
	bodySize    int

	err error // see [Failed] and [FailedPart]
}

// Encode marshals m. Its version is a hash of the bytes, so any message that m holds in an Any
// must have been marshalled deterministically too.
func Encode(name string, m proto.Message) (*Resource, error) {
	body := newBuffer()
	defer body.free()
	var err error
	if body.bytes, err = (proto.MarshalOptions{Deterministic: true}).MarshalAppend(body.bytes, m); err != nil {
		return nil, fmt.Errorf("encoding %s: %w", name, err)
	}
	return newResource(unique.Make(typeURLPrefix+string(proto.MessageName(m))).Value(), name, body.bytes), nil
}

func newResource(typeURL, name string, body []byte) *Resource {
	r := &Resource{typeURL: typeURL, name: name, version: digestOf(body).String(), bodySize: len(body)}
	r.frame(body)
	return r
}

// A Part is an encoded fragment of a message, which many resources can share. It never changes.
type Part struct {
	body   mem.SliceBuffer
	digest digest
	err    error // see [FailedPart]
}

// EncodePart marshals m, which holds some of the fields of a resource of its type.
func EncodePart(m proto.Message) (*Part, error) {
	body, err := proto.MarshalOptions{Deterministic: true}.Marshal(m)
	if err != nil {
		return nil, fmt.Errorf("encoding part of a %s: %w", proto.MessageName(m), err)
	}
	return &Part{body: body, digest: digestOf(body)}, nil
}

// Equal reports whether two parts, either of which may be nil, have the same content.
func (p *Part) Equal(other *Part) bool {
	return p == other || p != nil && other != nil && p.digest == other.digest
}

// Assemble returns the resource whose body is the parts end to end, which protobuf reads as their
// merger. Resources share the bytes of the parts that they have in common, which are not hashed again.
// One of the parts must set the message's name.
func Assemble(typeURL, name string, parts []*Part) *Resource {
	r := &Resource{typeURL: typeURL, name: name, parts: inRuns(parts)}
	r.err = firstError(r.parts)
	hash := sha256.New()
	for _, part := range r.parts {
		hash.Write(part.digest[:])
		r.bodySize += len(part.body)
	}
	r.version = digest(hash.Sum(nil)).String()
	r.frame(nil)
	return r
}

// frame encodes everything that precedes the parts.
func (r *Resource) frame(body []byte) {
	anySize := fieldSize(len(r.typeURL)) + fieldSize(r.bodySize)
	entrySize := fieldSize(len(r.name)) + fieldSize(len(r.version)) + fieldSize(anySize)

	b := make([]byte, 0, fieldSize(entrySize)-r.bodySize+len(body))
	b = appendHeader(b, responseResources, entrySize)
	b = appendString(b, entryName, r.name)
	b = appendString(b, entryVersion, r.version)
	anyAt := len(b)
	b = appendHeader(b, entryResource, anySize)
	b = appendString(b, anyTypeURL, r.typeURL)
	b = appendHeader(b, anyValue, r.bodySize)
	b = append(b, body...)
	r.delta, r.sotw = b, b[anyAt:]
}

// fieldSize is the encoded size of a length-delimited field whose number is below 16.
func fieldSize(length int) int { return 1 + protowire.SizeBytes(length) }

// placeholder stands for content that a client reports holding and that this server does not have.
func placeholder(name, version string) *Resource { return &Resource{name: name, version: version} }

func (r *Resource) isPlaceholder() bool { return r.delta == nil }

// Name returns the name that clients subscribe to.
func (r *Resource) Name() string { return r.name }

// Version returns a hash of the content, the same in every process.
func (r *Resource) Version() string { return r.version }

// TypeURL returns the type of the message.
func (r *Resource) TypeURL() string { return r.typeURL }

// Bytes returns a copy of the encoded message.
func (r *Resource) Bytes() []byte {
	if len(r.parts) == 0 {
		return slices.Clone(r.delta[len(r.delta)-r.bodySize:])
	}
	return concatenate(r.parts)
}

// Equal reports whether two resources, either of which may be nil, have the same type, name and content.
func (r *Resource) Equal(other *Resource) bool {
	return r == other || r != nil && other != nil &&
		r.version == other.version && r.name == other.name && r.typeURL == other.typeURL
}
