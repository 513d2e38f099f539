package resources_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/xds"
)

func resource(t *testing.T, name, content string) *xds.Resource {
	t.Helper()
	r, err := xds.Encode(name, wrapperspb.String(content))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestACountedResourceStaysUntilItsLastHolderLetsGo(t *testing.T) {
	shared := resources.List{resource(t, "shared", "")}
	twice := resources.Counted{}.With([]resources.Change{{New: shared}, {New: shared}})
	once := twice.With([]resources.Change{{Old: shared}})
	if once.Set != twice.Set {
		t.Error("the set changed while one holder was left")
	}
	if handedOver := once.With([]resources.Change{{Old: shared}, {New: shared}}); handedOver.Set != once.Set {
		t.Error("the set changed when one holder took the place of another")
	}
	if none := once.With([]resources.Change{{Old: shared}}); none.Len() != 0 {
		t.Error("the resource outlived its holders")
	}
}

func TestAUnionHoldsEachNameOfItsFirstLayer(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var union resources.Union
	layers := make([]xds.Set, 3)
	for step := range 2000 {
		// The layers grow past the size at which a union begins to edit its last result.
		layer, name := &layers[random.IntN(len(layers))], fmt.Sprint(random.IntN(100))
		if random.IntN(4) == 0 {
			*layer = layer.Without(name)
		} else {
			*layer = layer.With(resource(t, name, fmt.Sprint(step)))
		}
		var want xds.Set
		for _, layer := range slices.Backward(layers) {
			for _, r := range layer.All() {
				want = want.With(r)
			}
		}
		if wrong := slices.Collect(union.Of(layers...).ChangedSince(want)); len(wrong) > 0 {
			t.Fatalf("after step %d these are wrong: %q", step, wrong)
		}
	}
}
