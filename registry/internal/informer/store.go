package informer

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairway-mesh/fairway/registry"
)

// content is all that is kept of an object. The zero content is that of an object that is gone.
type content struct {
	value    registry.Value
	problems []registry.Problem
}

func (c content) record() registry.Record {
	return registry.Record{Value: c.value, Problems: c.problems}
}

func (c content) gone() bool               { return c.record().Gone() }
func (c content) equal(other content) bool { return c.record().Equal(other.record()) }

// An item is a converted object, in the shape that a reflector passes from a list to its store.
type item struct {
	name types.NamespacedName
	content
}

func (*item) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (i *item) DeepCopyObject() runtime.Object { return i } // it never changes

// A listing is a whole list of items.
type listing struct {
	metav1.ListMeta
	Items []runtime.Object
}

func (*listing) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (l *listing) DeepCopyObject() runtime.Object { return l } // it never changes

// A store is a cache.ReflectorStore that tells its handler what changed. Only the reflector's
// goroutine uses it.
type store struct {
	kind    string
	convert func(metav1.Object) (registry.Value, []registry.Problem)
	handler Handler
	known   map[types.NamespacedName]content
}

func (s *store) itemOf(object metav1.Object) *item {
	value, problems := s.convert(object)
	return &item{nameOf(object), content{value, problems}}
}

func nameOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

func (s *store) record(name types.NamespacedName, c content) registry.Record {
	record := c.record()
	record.Ref = registry.Ref{Kind: s.kind, Namespace: name.Namespace, Name: name.Name}
	return record
}

func (s *store) set(name types.NamespacedName, c content) {
	switch {
	case s.known[name].equal(c):
		return
	case c.gone():
		delete(s.known, name)
	default:
		s.known[name] = c
	}
	s.handler.Apply(s.record(name, c))
}

func (s *store) replace(items []any) {
	records := make([]registry.Record, 0, max(0, len(items)-len(s.known)))
	next := make(map[types.NamespacedName]content, len(items))
	for _, listed := range items {
		switch it, _ := listed.(*item); {
		case it.gone():
		case s.known[it.name].equal(it.content):
			next[it.name] = s.known[it.name] // the copy that the consumer holds
		default:
			next[it.name] = it.content
			records = append(records, s.record(it.name, it.content))
		}
	}
	for name := range s.known {
		if _, kept := next[name]; !kept {
			records = append(records, s.record(name, content{}))
		}
	}
	s.known = next
	if len(records) > 0 {
		s.handler.Apply(records...)
	}
}

func (s *store) Add(object any) error { return s.Update(object) }

func (s *store) Update(object any) error {
	metadata, err := meta.Accessor(object)
	if err == nil {
		it := s.itemOf(metadata)
		s.set(it.name, it.content)
	}
	return err
}

func (s *store) Delete(object any) error {
	metadata, err := meta.Accessor(object)
	if err == nil {
		s.set(nameOf(metadata), content{})
	}
	return err
}

func (s *store) Replace(items []any, _ string) error {
	s.replace(items)
	s.handler.Synced()
	return nil
}

func (*store) Resync() error { return nil }
