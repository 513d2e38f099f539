package xds

import (
	"iter"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/grpc/mem"
)

// A response is a discovery response of either variant. It does not change once it is queued.
type response struct {
	variant   Variant
	typeURL   string
	nonce     string
	mark      string // for a relay
	resources []*Resource
	removed   []string // only delta can say so on the wire

	// What a NACK of the response is about.
	changed    []*Resource // those of resources that are news to the client
	withdrawn  []string    // those of removed that the client may hold, or waits to hear of
	replaced   []*Resource // the content before changed and withdrawn, where there was any
	cause      Period
	retry      bool // it repeats part of a rejected response
	overlapped bool // earlier responses were unanswered when it was sent

	label     string    // of the type, in metrics
	footprint int       // the size of the lists, which only this stream holds
	changedAt time.Time // zero unless a new snapshot caused the response
}

// encode returns the response's bytes. Those of the resources are shared, not copied.
func (r *response) encode() mem.BufferSlice {
	const roomForVersionAndTags = 32
	head := make([]byte, 0, len(r.typeURL)+len(r.nonce)+len(r.mark)+roomForVersionAndTags)
	head = appendString(head, responseTypeURL, r.typeURL)
	head = appendString(head, responseNonce, r.nonce)
	if r.mark != "" {
		head = appendString(head, responseVersion, r.mark)
	}
	if r.variant == Delta {
		for _, name := range r.removed {
			head = appendString(head, responseRemoved, name)
		}
	} else {
		head = appendString(head, responseVersion, r.version())
	}

	count := 1 + len(r.resources)
	for _, resource := range r.resources {
		count += len(resource.parts)
	}
	// Pointers to the slices go into the interface, since the slices themselves would be boxed.
	buffers := append(make(mem.BufferSlice, 0, count), mem.SliceBuffer(head))
	for _, resource := range r.resources {
		if r.variant == Delta {
			buffers = append(buffers, &resource.delta)
		} else {
			buffers = append(buffers, &resource.sotw)
		}
		for _, part := range resource.parts {
			buffers = append(buffers, &part.body)
		}
	}
	return buffers
}

// version depends on the content and not on its order. Clients only display it.
func (r *response) version() string {
	var sum uint64
	for _, resource := range r.resources {
		sum += xxhash.Sum64String(resource.version)
	}
	return strconv.FormatUint(sum, 36)
}

// changes yields each name that the response changes, with its content, which is nil for a removal.
func (r *response) changes() iter.Seq2[string, *Resource] {
	return func(yield func(string, *Resource) bool) {
		for _, resource := range r.changed {
			if !yield(resource.name, resource) {
				return
			}
		}
		for _, name := range r.withdrawn {
			if !yield(name, nil) {
				return
			}
		}
	}
}
