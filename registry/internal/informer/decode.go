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
	maxFieldBytes = 1 << 40 // keeps a corrupt length from overflowing
)

// A message is a pointer to a built-in Kubernetes type.
type message[T any] interface {
	*T
	metav1.Object
	Unmarshal(data []byte) error
}

// decodeList visits a list's objects as they arrive. A list that is cut short is an error.
func decodeList[T any, Object message[T]](body *bufio.Reader, visit func(Object)) (*metav1.ListMeta, error) {
	if start, _ := body.Peek(len(magic)); string(start) != magic {
		return decodeJSONList(body, visit)
	}
	_, _ = body.Discard(len(magic))
	var position *metav1.ListMeta
	var buffer bytes.Buffer // reused: Unmarshal copies what it keeps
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
				object := Object(new(T))
				if err := object.Unmarshal(buffer.Bytes()); err != nil {
					return err
				}
				visit(object)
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
