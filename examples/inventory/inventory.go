// Package inventory is an example of a registry source. It polls a URL that lists services as JSON:
//
//	{"billing": {"port": 8080, "hosts": [{"ip": "10.0.0.1", "up": true}]}}
package inventory

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/fairway-mesh/fairway/registry"
)

// A Listing is what the URL returns: services by name.
type Listing map[string]Service

// A Service is one entry of a Listing.
type Service struct {
	Port  uint16 `json:"port"`
	Hosts []Host `json:"hosts"`
}

// A Host runs a Service.
type Host struct {
	IP string `json:"ip"`
	Up bool   `json:"up"`
}

// Source serves each listed service as <name>.inventory.internal.
type Source struct {
	URL   string
	Every time.Duration
}

// Name implements [registry.Source].
func (Source) Name() string { return "inventory" }

// Run implements [registry.Source].
func (s Source) Run(ctx context.Context, sink registry.Sink) error {
	var previous Listing
	for {
		listing, err := s.fetch(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if sink.SetHealth(err); err == nil { // after a failure, the last listing stands
			sink.Apply(s.records(previous, listing)...)
			sink.Synced()
			previous = listing
		}
		select {
		case <-time.After(s.Every):
		case <-ctx.Done():
			return nil
		}
	}
}

func (s Source) fetch(ctx context.Context) (Listing, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.URL, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s", s.URL, response.Status)
	}
	var listing Listing
	err = json.NewDecoder(response.Body).Decode(&listing)
	return listing, err
}

// records includes the services that have not changed, since Fairway drops an equal record.
func (s Source) records(previous, listing Listing) []registry.Record {
	ref := func(name string) registry.Ref {
		return registry.Ref{Source: s.Name(), Kind: "InventoryService", Namespace: "istio-system", Name: name}
	}
	var records []registry.Record
	for name := range previous {
		if _, listed := listing[name]; !listed {
			records = append(records, registry.Record{Ref: ref(name)})
		}
	}
	for name, service := range listing {
		value, problems := convert(name, service)
		records = append(records, registry.Record{Ref: ref(name), Value: value, Problems: problems})
	}
	return records
}

func convert(name string, service Service) (registry.Value, []registry.Problem) {
	if service.Port == 0 {
		return nil, []registry.Problem{{Severity: registry.Invalid, Field: "port", Reason: "missing", Remedy: "add it"}}
	}
	value := &registry.Service{
		Class:     registry.ClassOther,
		Hostnames: []string{strings.ToLower(name) + ".inventory.internal"},
		Ports:     []registry.Port{{Name: "http", Number: service.Port, Protocol: registry.ProtocolHTTP}},
		External:  true,
		ExportTo:  registry.ExportTo{"*"},
	}
	for _, host := range service.Hosts {
		ip, err := netip.ParseAddr(host.IP)
		if err != nil {
			return nil, []registry.Problem{{Severity: registry.Invalid, Field: "hosts", Value: host.IP, Reason: "not an IP address"}}
		}
		endpoint := registry.Endpoint{Address: ip.Unmap().String()}
		if !host.Up {
			endpoint.Health = registry.Unhealthy
		}
		value.Endpoints = append(value.Endpoints, endpoint)
	}
	return value, nil
}
