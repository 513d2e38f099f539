package discovery

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestSecurityFlagsAreChecked(t *testing.T) {
	for args, want := range map[string]string{
		"--tlsNames=Mesh.example.com,*.example.com,192.0.2.1,2001:db8::1": "",
		"--tlsNames=mesh.example.com:15012":                               "leave out scheme and port",
		"--workloadCertTTL=0":                                             "--workloadCertTTL 0s must be from 1s",
		"--maxWorkloadCertTTL=1h":                                         "to --maxWorkloadCertTTL 1h0m0s",
		"--rootOverlap=-1s":                                               "must not be negative",
		"--rootCertConfigMap=":                                            "is not a ConfigMap's name",
		"--leaseDuration=5s":                                              "must be at least the renew deadline 10s",
	} {
		var options SecurityOptions
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		options.register(flags)
		if err := flags.Parse([]string{args}); err != nil {
			t.Fatal(err)
		}
		if err := options.check(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}
