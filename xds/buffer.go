package xds

import "sync"

// A buffer holds bytes that are needed only for a moment: a request, or a message on its way into a [Resource].
type buffer struct{ bytes []byte }

var freeBuffers = sync.Pool{New: func() any { return new(buffer) }}

func newBuffer() *buffer {
	b, _ := freeBuffers.Get().(*buffer)
	return b
}

// free wipes the bytes, so that a view which was wrongly kept fails every test and shows nobody another client's request.
func (b *buffer) free() {
	clear(b.bytes)
	b.bytes = b.bytes[:0]
	freeBuffers.Put(b)
}
