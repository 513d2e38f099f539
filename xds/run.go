package xds

import (
	"runtime"
	"slices"
	"sync"
	"weak"
)

// For each stream, gRPC does more work on a buffer of a few hundred bytes than it takes to copy it.
// So a resource of many parts is sent as runs, each of a few parts joined into one. Content decides
// where a run ends, so resources that differ in a few parts share all their other runs.
const (
	manyParts     = 64
	meanRunLength = 8
)

// runs has the runs that some resource still uses, by the digest of their parts' digests.
var runs = struct {
	sync.Mutex
	byDigest map[digest]weak.Pointer[Part]
}{byDigest: map[digest]weak.Pointer[Part]{}}

// inRuns returns a new list with the same bytes as parts.
func inRuns(parts []*Part) []*Part {
	if len(parts) < manyParts {
		return slices.Clone(parts)
	}
	var (
		joined []*Part
		first  int
	)
	for i, part := range parts {
		if part.digest[0]%meanRunLength == 0 || i == len(parts)-1 {
			joined = append(joined, Join(parts[first:i+1]))
			first = i + 1
		}
	}
	return joined
}

// Join returns one part with the bytes of several. While it is in use, joining equal parts again
// returns the same one.
func Join(parts []*Part) *Part {
	if len(parts) == 1 {
		return parts[0]
	}
	digests := make([]byte, 0, len(parts)*len(digest{}))
	for _, part := range parts {
		digests = append(digests, part.digest[:]...)
	}
	return runOf(parts, digestOf(digests))
}

func runOf(parts []*Part, key digest) *Part {
	runs.Lock()
	defer runs.Unlock()
	if run := runs.byDigest[key].Value(); run != nil {
		return run
	}
	run := &Part{body: concatenate(parts), digest: key, err: firstError(parts)}
	runs.byDigest[key] = weak.Make(run)
	runtime.AddCleanup(run, forgetRun, key)
	return run
}

func forgetRun(key digest) {
	runs.Lock()
	defer runs.Unlock()
	if runs.byDigest[key].Value() == nil { // else it has been made again
		delete(runs.byDigest, key)
	}
}

func concatenate(parts []*Part) []byte {
	size := 0
	for _, part := range parts {
		size += len(part.body)
	}
	body := make([]byte, 0, size)
	for _, part := range parts {
		body = append(body, part.body...)
	}
	return body
}
