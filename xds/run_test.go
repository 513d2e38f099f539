package xds

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

func TestLargeResourcesShareRunsForAsLongAsTheyLast(t *testing.T) {
	var parts []*Part
	for i := range 1000 {
		part, err := EncodePart(wrapperspb.String(strconv.Itoa(i)))
		if err != nil {
			t.Fatal(err)
		}
		parts = append(parts, part)
	}
	whole, other := Assemble(RouteType, "r", parts), Assemble(RouteType, "r", slices.Delete(slices.Clone(parts), 500, 501))
	if !bytes.Equal(whole.Bytes(), concatenate(parts)) || whole.Equal(other) {
		t.Error("the content or the version does not follow the parts")
	}
	own := slices.DeleteFunc(slices.Clone(other.parts), func(run *Part) bool { return slices.Contains(whole.parts, run) })
	if len(whole.parts) > len(parts)/4 || len(own) > 1 {
		t.Errorf("%d runs, and %d more for a resource that lacks one part", len(whole.parts), len(own))
	}

	version := whole.version
	harness.Eventually(t, "unused runs to be forgotten", func() error {
		runtime.GC()
		runs.Lock()
		defer runs.Unlock()
		if left := len(runs.byDigest); left > 0 {
			return fmt.Errorf("%d are left", left)
		}
		return nil
	})
	if again := Assemble(RouteType, "r", parts); again.version != version {
		t.Errorf("the version was %s, and is now %s", version, again.version)
	}
}
