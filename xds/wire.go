package xds

import (
	"errors"
	"iter"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"
)

// Field numbers of the messages that this package reads and writes without generated code.
const (
	// DiscoveryResponse and DeltaDiscoveryResponse.
	responseVersion   protowire.Number = 1
	responseResources protowire.Number = 2
	responseTypeURL   protowire.Number = 4
	responseNonce     protowire.Number = 5
	responseRemoved   protowire.Number = 6

	// Resource, the entry of a delta response. Its Any has the number that Any has in a
	// state-of-the-world response, which lets one encoding serve both.
	entryVersion  protowire.Number = 1
	entryResource                  = responseResources
	entryName     protowire.Number = 3

	anyTypeURL protowire.Number = 1
	anyValue   protowire.Number = 2

	// DiscoveryRequest and DeltaDiscoveryRequest.
	requestNames     protowire.Number = 3
	sotwVersion      protowire.Number = 1
	sotwNode         protowire.Number = 2
	sotwTypeURL      protowire.Number = 4
	sotwNonce        protowire.Number = 5
	sotwError        protowire.Number = 6
	deltaNode        protowire.Number = 1
	deltaTypeURL     protowire.Number = 2
	deltaUnsubscribe protowire.Number = 4
	deltaVersions    protowire.Number = 5
	deltaNonce       protowire.Number = 6
	deltaError       protowire.Number = 7

	mapKey         protowire.Number = 1
	mapValue       protowire.Number = 2
	statusMessage  protowire.Number = 2
	assignmentName protowire.Number = 1
	nodeExtensions protowire.Number = 9
)

var errMalformed = errors.New("malformed protobuf")

func appendHeader(b []byte, field protowire.Number, length int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(b, field, protowire.BytesType), uint64(length)) //nolint:gosec // A length is not negative.
}

func appendString(b []byte, field protowire.Number, value string) []byte {
	return append(appendHeader(b, field, len(value)), value...)
}

// A message is encoded protobuf that nothing modifies while its request is in use.
type message []byte

// scan visits the length-delimited fields of m until visit returns false.
func (m message) scan(visit func(protowire.Number, message) bool) error {
	for len(m) > 0 {
		field, kind, n := protowire.ConsumeTag(m)
		if n < 0 {
			return errMalformed
		}
		m = m[n:]
		var value []byte
		if kind == protowire.BytesType {
			value, n = protowire.ConsumeBytes(m)
		} else {
			n = protowire.ConsumeFieldValue(field, kind, m)
		}
		if n < 0 {
			return errMalformed
		}
		m = m[n:]
		if kind == protowire.BytesType && !visit(field, value) {
			break
		}
	}
	return nil
}

// repeated yields each value of a field, up to the first fault in m.
func (m message) repeated(want protowire.Number) iter.Seq[message] {
	return func(yield func(message) bool) {
		_ = m.scan(func(field protowire.Number, value message) bool { return field != want || yield(value) })
	}
}

// text returns a string field as a view.
func (m message) text(field protowire.Number) (last string) {
	for value := range m.repeated(field) {
		last = value.view()
	}
	return last
}

// pair returns the key and the value of an entry of a map of strings, as views.
func (m message) pair() (key, value string) {
	_ = m.scan(func(field protowire.Number, text message) bool {
		switch field {
		case mapKey:
			key = text.view()
		case mapValue:
			value = text.view()
		}
		return true
	})
	return key, value
}

// view returns m as a string without copying it. Whoever keeps one clones it, since the next
// request overwrites it.
func (m message) view() string { return unsafe.String(unsafe.SliceData(m), len(m)) } //nolint:gosec // See [message].
