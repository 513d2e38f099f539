package inventory_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/fairway-mesh/fairway/examples/inventory"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/sourcetest"
)

func TestConformance(t *testing.T) {
	var (
		mu      sync.Mutex
		listing = inventory.Listing{}
		down    bool
	)
	locked := func(do func()) {
		mu.Lock()
		defer mu.Unlock()
		do()
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		locked(func() {
			if down {
				w.WriteHeader(http.StatusServiceUnavailable)
			} else {
				_ = json.NewEncoder(w).Encode(listing) // the source may have stopped
			}
		})
	}))
	defer server.Close()

	sourcetest.Run(t, sourcetest.Backend{
		NewSource: func(*testing.T) registry.Source {
			return inventory.Source{URL: server.URL, Every: 10 * time.Millisecond}
		},
		Put: func(_ *testing.T, s sourcetest.Service) {
			service := inventory.Service{Port: s.Port}
			for _, instance := range s.Instances {
				service.Hosts = append(service.Hosts, inventory.Host{IP: instance.Address, Up: instance.Healthy})
			}
			locked(func() { listing[s.Name] = service })
		},
		Delete: func(_ *testing.T, name string) { locked(func() { delete(listing, name) }) },
		Interrupt: func(*testing.T) func() {
			locked(func() { down = true })
			return func() { locked(func() { down = false }) }
		},
	})
}
