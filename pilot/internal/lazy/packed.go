package lazy

import (
	"bytes"
	"compress/flate"
	"io"
	"sync"

	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/xds"
)

const packedType = "type.googleapis.com/google.protobuf.BytesValue"

// A compressor takes a megabyte, and a decompressor 40 kB.
var (
	compressors = sync.Pool{New: func() any {
		w, _ := flate.NewWriter(nil, flate.DefaultCompression) // the level is valid
		return w
	}}
	decompressors = sync.Pool{New: func() any { return flate.NewReader(nil) }}
)

// Pack returns the listener of one address as an agent is sent it, and keeps it until it is called: deflated.
// Its loggers repeat each other, so that leaves about a third.
func Pack(listener *listenerv3.Listener) *xds.Resource {
	body, err := proto.MarshalOptions{Deterministic: true}.Marshal(listener)
	if err != nil {
		return resources.Encode(listener.GetName(), listener) // which reports it
	}
	var packed bytes.Buffer
	w := compressors.Get().(*flate.Writer)
	defer compressors.Put(w)
	w.Reset(&packed)
	_, _ = w.Write(body) // a Buffer cannot fail
	_ = w.Close()
	return resources.Encode(listener.GetName(), wrapperspb.Bytes(packed.Bytes()))
}

// unpack undoes [Pack]. It returns any other resource as it is, and so a damaged one, which Envoy will reject.
func unpack(r *xds.Resource) *xds.Resource {
	var packed wrapperspb.BytesValue
	if r.TypeURL() != packedType || proto.Unmarshal(r.Bytes(), &packed) != nil {
		return r
	}
	reader := decompressors.Get().(io.Reader)
	defer decompressors.Put(reader)
	_ = reader.(flate.Resetter).Reset(bytes.NewReader(packed.GetValue()), nil) // it does no I/O
	body, err := io.ReadAll(reader)
	if err != nil {
		return r
	}
	return xds.Received(xds.ListenerType, r.Name(), r.Version(), body)
}
