package informer

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Kubernetes' protobuf encoding is a magic number and an envelope, one field of which is the list.
// Every field of the two is length-delimited.
const (
	magic         = "k8s\x00"
	envelopeList  = 2
	listMetadata  = 1
	listItem      = 2
	itemMetadata  = 1
	managedFields = 17      // of the metadata
	maxFieldBytes = 1 << 40 // keeps a corrupt length from overflowing
)

// A message is a pointer to a built-in Kubernetes type.
type message[T any] interface {
	*T
	metav1.Object
	Unmarshal(data []byte) error
}

// decodeList visits a list's objects as they arrive, each of which overwrites the last. A list that is cut short is an error.
func decodeList[T any, Object message[T]](body *bufio.Reader, visit func(Object)) (*metav1.ListMeta, error) {
	if start, _ := body.Peek(len(magic)); string(start) != magic {
		return decodeJSONList(body, visit)
	}
	_, _ = body.Discard(len(magic))
	var position *metav1.ListMeta
	var ( // reused: Unmarshal copies what it keeps
		buffer bytes.Buffer
		lean   []byte
		object T
	)
	err := eachField(body, func(number protowire.Number, list io.Reader) error {
		if number != envelopeList {
			return nil
		}
		return eachField(bufio.NewReader(list), func(number protowire.Number, field io.Reader) error {
			buffer.Reset()
			if _, err := buffer.ReadFrom(field); err != nil {
				return err
			}
			switch number {
			case listMetadata:
				position = new(metav1.ListMeta)
				return position.Unmarshal(buffer.Bytes())
			case listItem:
				var empty T
				object, lean = empty, appendLean(lean[:0], buffer.Bytes())
				if err := Object(&object).Unmarshal(lean); err != nil {
					return err
				}
				visit(&object)
			}
			return nil
		})
	})
	if err == nil && position == nil {
		err = errNoList
	}
	if err != nil {
		return nil, fmt.Errorf("decoding a list: %w", err)
	}
	return position, nil
}

var errNoList = errors.New("the response holds no list")

// appendLean appends an object without its managedFields, which nothing reads and which are often half of it.
// Kubernetes writes the metadata first, and those last within it. A malformed one is left for Unmarshal to refuse.
func appendLean(to, object []byte) []byte {
	number, wireType, tag := protowire.ConsumeTag(object)
	metadata, size := protowire.ConsumeBytes(object[max(tag, 0):])
	if number != itemMetadata || wireType != protowire.BytesType || size < 0 {
		return append(to, object...)
	}
	kept := 0
	for kept < len(metadata) {
		number, _, length := protowire.ConsumeField(metadata[kept:])
		if length < 0 {
			return append(to, object...)
		}
		if number == managedFields {
			break
		}
		kept += length
	}
	return append(protowire.AppendBytes(append(to, object[:tag]...), metadata[:kept]), object[tag+size:]...)
}

// eachField passes each field of a message to read, which need not read all of it.
func eachField(in *bufio.Reader, read func(protowire.Number, io.Reader) error) error {
	for {
		tag, err := binary.ReadUvarint(in)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		number, wireType := protowire.DecodeTag(tag)
		size, err := binary.ReadUvarint(in)
		if err != nil || wireType != protowire.BytesType || size > maxFieldBytes {
			return fmt.Errorf("field %d is malformed or cut short", number)
		}
		field := &io.LimitedReader{R: in, N: int64(size)}
		if err := read(number, field); err != nil {
			return err
		}
		if _, err := io.Copy(io.Discard, field); err != nil {
			return err
		}
		if field.N > 0 {
			return io.ErrUnexpectedEOF
		}
	}
}

// decodeJSONList serves the proxies in front of some API servers, which speak only JSON.
func decodeJSONList[T any, Object message[T]](body io.Reader, visit func(Object)) (*metav1.ListMeta, error) {
	var list struct {
		Metadata metav1.ListMeta `json:"metadata"`
		Items    []T             `json:"items"`
	}
	err := json.NewDecoder(body).Decode(&list)
	if err == nil && list.Metadata.ResourceVersion == "" {
		err = errNoList
	}
	if err != nil {
		return nil, fmt.Errorf("decoding a list: %w", err)
	}
	for i := range list.Items {
		visit(&list.Items[i])
	}
	return &list.Metadata, nil
}
