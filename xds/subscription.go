package xds

import (
	"hash/maphash"
	"maps"
	"strings"
)

const wildcardName = "*"

type nameSet map[string]struct{}

func (s nameSet) has(name string) bool {
	_, found := s[name]
	return found
}

// A subscription is what a client wants of one type.
type subscription struct {
	wildcard bool
	sendAll  bool // the provider wants everything sent, whatever the client says
	names    nameSet
	// pendingNames must be in the next response, changed or not. Nil when there are none.
	pendingNames nameSet

	nameBytes         int    // of names
	unsubscribedBytes int    // of the names in pendingNames that were unsubscribed from
	begun             bool   // the first request has been applied, whose names are left to markAllPending
	namedAbsent       bool   // at some time it has named a resource that did not exist
	everNamed         bool   // state of the world: an empty list no longer means the wildcard
	fingerprint       uint64 // state of the world: of the last list
}

func (s *subscription) coversAll() bool { return s.wildcard || s.sendAll }

func (s *subscription) covers(name string) bool { return s.coversAll() || s.names.has(name) }

func (s *subscription) tooLarge() bool {
	return len(s.names) > maxNames || len(s.pendingNames) > maxNames || s.nameBytes+s.unsubscribedBytes > maxNameBytes
}

func (s *subscription) markPending(name string) {
	if s.pendingNames == nil {
		s.pendingNames = nameSet{}
	}
	s.pendingNames[name] = struct{}{}
}

func (s *subscription) markAllPending() {
	if earlier := s.pendingNames; len(s.names) > 0 {
		s.pendingNames = maps.Clone(s.names)
		maps.Copy(s.pendingNames, earlier)
	}
}

// intern returns a copy of name that is safe to keep: where it can, the one that all streams share.
func (s *subscription) intern(name string, known Set) string {
	if r, found := known.Get(name); found {
		return r.name
	}
	s.namedAbsent = true
	return strings.Clone(name)
}

func (s *subscription) add(name string, known Set) (added bool) {
	name, before := s.intern(name, known), len(s.names)
	s.names[name] = struct{}{}
	if s.begun {
		s.markPending(name)
	}
	if added = len(s.names) > before; added {
		s.nameBytes += len(name)
	}
	return added
}

func (s *subscription) remove(name string) {
	s.nameBytes -= len(name)
	delete(s.names, name)
	delete(s.pendingNames, name)
}

// emptyMeansWildcard is false for the types that are only ever reached by name.
func emptyMeansWildcard(typeURL string) bool { return typeURL != EndpointType && typeURL != RouteType }

// apply takes in a request's names and reports whether the subscription changed.
func (s *subscription) apply(r *request, known Set) (changed bool) {
	first := !s.begun
	if first {
		s.names = make(nameSet, r.nameCount)
		s.wildcard = r.nameCount == 0 && emptyMeansWildcard(r.typeURL)
	}
	if r.variant == Delta {
		changed = s.amend(r, known)
	} else {
		changed = s.replace(r, known)
	}
	s.begun = true
	return changed || first
}

// amend applies a delta request.
func (s *subscription) amend(r *request, known Set) (changed bool) {
	wasWildcard := s.wildcard
	for name := range r.names() {
		if name == wildcardName {
			s.wildcard = true
		} else if s.add(name, known) {
			changed = true
		}
	}
	for name := range r.unsubscribed() {
		switch {
		case name == wildcardName:
			s.wildcard = false
		case s.names.has(name):
			s.remove(name)
			changed = true
			if s.coversAll() { // the client cannot tell whether the wildcard still covers it
				s.markPending(s.intern(name, known))
				s.unsubscribedBytes += len(name)
			}
		}
	}
	return changed || s.wildcard != wasWildcard
}

// replace applies a state-of-the-world request.
func (s *subscription) replace(r *request, known Set) (changed bool) {
	if r.nameCount == 0 && !s.everNamed {
		return false
	}
	s.everNamed = true

	// Every ACK repeats the whole list, in any order.
	var fingerprint uint64
	for name := range r.names() {
		fingerprint += maphash.String(fingerprintSeed, name)
	}
	if fingerprint == s.fingerprint {
		return false
	}
	s.fingerprint = fingerprint

	listed := make(nameSet, r.nameCount)
	for name := range r.names() {
		listed[name] = struct{}{}
		if name != wildcardName && !s.names.has(name) {
			s.add(name, known)
		}
	}
	for name := range s.names {
		if !listed.has(name) {
			s.remove(name)
		}
	}
	s.wildcard = listed.has(wildcardName)
	return true
}
