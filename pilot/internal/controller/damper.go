package controller

import (
	"sync"
	"time"
)

const (
	contestRepairs = 5 // this many repairs of one object
	contestWindow  = time.Minute
	contestPause   = 10 * time.Second // the time between repairs from then on
)

// A Damper keeps a disagreement with another writer from becoming a write war. An object is
// contested while the same content has had to be put back five times within the last minute. Its
// repairs are then spaced out, but never stop. New content is never held up.
//
// The zero value is ready, and safe for concurrent use.
type Damper[K, Content comparable] struct {
	mu      sync.Mutex
	objects map[K]*history[Content]
}

type history[Content comparable] struct {
	content Content     // what the object last rightly held
	repairs []time.Time // the latest few times that this was put back, oldest first
}

func (h *history[Content]) contested() bool {
	return len(h.repairs) == contestRepairs && time.Since(h.repairs[0]) < contestWindow
}

// Delay returns how long to put off writing content to an object. Unless it is positive, write now.
func (d *Damper[K, Content]) Delay(key K, content Content) time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	h := d.objects[key]
	if h == nil || h.content != content || !h.contested() {
		return 0
	}
	return contestPause - time.Since(h.repairs[len(h.repairs)-1])
}

// Holds notes that an object was found with the right content.
func (d *Damper[K, Content]) Holds(key K, content Content) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.settle(key, content)
}

// Wrote notes a successful write, and reports whether that has made the object contested.
func (d *Damper[K, Content]) Wrote(key K, content Content) (nowContested bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	h, again := d.settle(key, content)
	if !again {
		return false
	}
	before := h.contested()
	h.repairs = append(h.repairs, time.Now())
	h.repairs = h.repairs[max(0, len(h.repairs)-contestRepairs):]
	return h.contested() && !before
}

// settle returns the object's history with this content, and whether there was one already.
func (d *Damper[K, Content]) settle(key K, content Content) (h *history[Content], again bool) {
	if h := d.objects[key]; h != nil && h.content == content {
		return h, true
	}
	if d.objects == nil {
		d.objects = map[K]*history[Content]{}
	}
	d.objects[key] = &history[Content]{content: content}
	return d.objects[key], false
}

// Forget drops an object that is gone, or no longer ours to keep.
func (d *Damper[K, Content]) Forget(key K) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.objects, key)
}

// Contested counts the objects that are contested now.
func (d *Damper[K, Content]) Contested() (count int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, h := range d.objects {
		if h.contested() {
			count++
		}
	}
	return count
}
