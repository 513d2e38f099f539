package sourcetest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/registry"
)

// checkRecord holds a record to what the merge takes for granted.
func checkRecord(source string, record registry.Record) error {
	switch {
	case record.Ref.Source != source:
		return fmt.Errorf("its Source must be the source's name, %q", source)
	case record.Ref.Kind == "" || record.Ref.Name == "":
		return errors.New("it needs a Kind and a Name")
	case slices.ContainsFunc(record.Problems, func(p registry.Problem) bool { return p.Severity == "" || p.Reason == "" }):
		return errors.New("each problem needs a Severity and a Reason")
	}
	var errs []error
	switch value := record.Value.(type) {
	case *registry.Service:
		if record.Ref.Namespace == "" {
			return errors.New("a service needs a Namespace")
		}
		return checkService(value)
	case *registry.EndpointSet:
		for _, member := range value.Members {
			errs = append(errs, checkAddress(member.Address))
		}
	case *registry.Workload:
		for _, address := range value.Addresses {
			errs = append(errs, checkAddress(address))
		}
	}
	return errors.Join(errs...)
}

func checkService(service *registry.Service) error {
	if service == nil || len(service.Hostnames) == 0 {
		return errors.New("a service needs a hostname")
	}
	var errs []error
	for _, hostname := range service.Hostnames {
		if hostname == "" || hostname != strings.ToLower(strings.TrimSuffix(hostname, ".")) {
			errs = append(errs, fmt.Errorf("the hostname %q must be in lower case, without a trailing dot", hostname))
		}
	}
	for i, port := range service.Ports {
		clashes := func(other registry.Port) bool { return other.Number == port.Number || other.Name == port.Name }
		if port.Number == 0 || slices.ContainsFunc(service.Ports[:i], clashes) {
			errs = append(errs, fmt.Errorf("the port %+v needs a name and a number that no other has", port))
		}
	}
	for _, allocation := range service.Allocated {
		if !slices.Contains(service.Hostnames, allocation.Hostname) || !allocation.Address.IsValid() {
			errs = append(errs, fmt.Errorf("the allocation %v needs an address and one of the service's hostnames", allocation))
		}
	}
	for _, endpoint := range service.Endpoints {
		errs = append(errs, checkAddress(endpoint.Address))
	}
	return errors.Join(errs...)
}

func checkAddress(address string) error {
	ip, err := netip.ParseAddr(address)
	switch {
	case err == nil && ip.Unmap().String() != address:
		return fmt.Errorf("the address %q must be written %q", address, ip.Unmap())
	case err != nil && !strings.HasPrefix(address, "unix://") && (address == "" || strings.ContainsAny(address, ":/ ")):
		return fmt.Errorf("the address %q must be an IP address or a DNS name, without a port", address)
	}
	return nil
}

// A delivery is a record, and what its value held when it was applied.
type delivery struct {
	registry.Record
	fingerprint string
}

func (d delivery) checkUnchanged() error {
	if now := fingerprint(d.Value); now != d.fingerprint {
		return fmt.Errorf("%s: its value was modified after Apply, from %s to %s", d.Ref, d.fingerprint, now)
	}
	return nil
}

func fingerprint(value registry.Value) string {
	switch value.(type) {
	case *registry.Service, *registry.EndpointSet, *registry.Workload, *registry.Namespace, *registry.Node:
		text, _ := json.Marshal(value) // these are plain data
		return string(text)
	}
	return ""
}
