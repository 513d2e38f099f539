package plugin

import (
	"errors"
	"fmt"
	"testing"

	"github.com/containernetworking/cni/pkg/skel"
	"github.com/containernetworking/cni/pkg/types"
)

func TestInput(t *testing.T) {
	for result, want := range map[string]string{
		`{"ips":[{"address":"10.0.0.2/24"},null,{"address":"fd00::2/64"}]}`: "[10.0.0.2 fd00::2]",
		`{"ip4":{"ip":"10.0.0.2/24"},"ip6":{"ip":"fd00::2/64"}}`:            "[10.0.0.2 fd00::2]",
		`{}`: "[]",
	} {
		c, err := parse(&skel.CmdArgs{
			StdinData: []byte(`{"socket":"s","prevResult":` + result + `}`),
			Args:      "OTHER=a=b;K8S_POD_NAMESPACE=shop;;K8S_POD_NAME=web;K8S_POD_UID=1",
		})
		if err != nil || c.readIPs() != nil {
			t.Fatalf("%s was refused", result)
		}
		if s := c.sandbox; fmt.Sprint(s.IPs) != want || s.Namespace != "shop" || s.Name != "web" || s.UID != "1" {
			t.Errorf("%s: got %+v", result, s)
		}
	}
}

func FuzzInput(f *testing.F) {
	f.Add(`{"socket":"s","prevResult":{"ips":[{"address":"10.0.0.2/24"}]}}`, "K8S_POD_NAMESPACE=a;K8S_POD_NAME=b")
	f.Add(`{"socket":"s","prevResult":{"ips":[null,{"address":"::ffff:10.0.0.2/120"}],"ip4":null}}`, "=;;=")
	f.Add(`{"socket":7,"prevResult":null}`, "")
	f.Fuzz(func(t *testing.T, config, args string) {
		c, err := parse(&skel.CmdArgs{StdinData: []byte(config), Args: args})
		if err == nil {
			err = c.readIPs()
		}
		if err != nil {
			if _, inForm := errors.AsType[*types.Error](err); !inForm {
				t.Errorf("%v is not in the specification's form", err)
			}
			return
		}
		for _, ip := range c.sandbox.IPs {
			if !ip.IsValid() || ip.Is4In6() {
				t.Errorf("address %v was accepted", ip)
			}
		}
	})
}
