package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/deploy"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/served"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/text"
)

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain HOST|HOST:PORT|URL",
		Short: "Say where a name or a request leads, and why",
		Long: "Given a hostname, explain shows who owns it and by which rule, each definition that lost it, and the routes,\n" +
			"endpoints and transports that a client is served for it. It exits with 1 if the name leads nowhere.\n\n" +
			"Given a URL, a port or a caller, it follows that request through every proxy, and says what each does with it.\n" +
			"It exits with 1 unless the verdict is that of --expect, and with 3 if it could not ask.",
		Example: "  fairway explain cart.shop --from checkout\n" +
			"  fairway explain http://cart:8080/items --from deploy/web.shop -H 'x-user: jo'\n" +
			"  fairway explain https://shop.example.com/admin --from gateway/public --claim iss=https://id.example.com --claim groups=staff\n" +
			"  fairway explain -f deploy/ db.shop:5432 --from deploy/web --expect denied",
		Args: arguments(1),
	}
	var flags inspectorFlags
	flags.register(cmd)
	flags.offline.register(cmd)
	flags.offline.workloads = deploy.Kinds
	var q inspect.Question
	own := cmd.Flags()
	own.StringVar(&q.From, "from", "default", "the caller: a namespace, deploy/NAME or pod/NAME, or gateway/NAME for one outside; with .NAMESPACE after a name that is not unique")
	own.StringVar((*string)(&q.Client), "client", "", "the proxy of a namespace's caller: sidecar, grpc or ztunnel (default: what its pods have)")
	own.StringVarP(&q.Method, "method", "X", "", "the request's method (default GET)")
	own.StringArrayVarP(&q.Headers, "header", "H", nil, "a header of the request, as 'name: value'; may be repeated")
	claims := own.StringArray("claim", nil, "a claim of the request's token, as name=text, or name:=JSON for a number, a list or an object; may be repeated")
	own.StringVar(&q.SourceIP, "sourceIP", "", "the address from which a gateway sees the caller come")
	expect := own.String("expect", string(served.Allowed), "the request's verdict for which to exit with 0: "+strings.Join(words(inspect.Verdicts), ", "))
	completeFlag(cmd, "client", cobra.FixedCompletions(words(inspect.Clients), cobra.ShellCompDirectiveNoFileComp))
	completeFlag(cmd, "expect", cobra.FixedCompletions(words(inspect.Verdicts), cobra.ShellCompDirectiveNoFileComp))
	cmd.ValidArgsFunction = completeFirst(flags.complete(listHosts))
	return question[inspect.Explanation]{
		source: flags.inspector,
		ask: func(cmd *cobra.Command, inspector inspect.Inspector, args []string) (e inspect.Explanation, err error) {
			q.Name = args[0]
			switch q.Claims, err = claimsOf(*claims); {
			case err != nil:
				return e, exitError{exitUsage, err}
			case !slices.Contains(words(inspect.Verdicts), *expect):
				return e, exitError{exitUsage, fmt.Errorf("--expect %q: use one of %v", *expect, inspect.Verdicts)}
			case own.Changed("expect") && !q.IsRequest():
				return e, exitError{exitUsage, errors.New("--expect is for a request: give a URL, a port or a calling workload")}
			case own.Changed("namespace") && len(flags.offline.paths) > 0 && q.IsRequest():
				return e, exitError{exitUsage, errors.New("--namespace is the control plane's, and gives the files' objects none: " +
					"write theirs in metadata.namespace, the caller's in --from, and another root namespace in --meshConfig")}
			}
			if e, err = inspector.Explain(cmd.Context(), q); errors.Is(err, inspect.ErrBadQuestion) {
				return e, exitError{exitUsage, err}
			}
			return e, err
		},
		inNamespace: func(args []string, namespace string) string {
			if strings.Contains(q.From, "/") {
				namespace = strings.TrimSuffix(q.From, "."+namespace) + "." + namespace
			}
			return "fairway explain " + args[0] + " --from " + namespace
		},
		text: text.Explanation,
		verdict: func(e inspect.Explanation) error {
			switch {
			case e.Path != nil && string(e.Path.Verdict) != *expect:
				return fmt.Errorf("the verdict is %q, not %q", e.Path.Verdict, *expect)
			case e.Path == nil && !e.Leads():
				return fmt.Errorf("%q has no owner for clients in %s; --from names another namespace", e.Name, e.From)
			}
			return nil
		},
	}.attach(cmd)
}

func words[Word ~string](all []Word) (texts []string) {
	for _, word := range all {
		texts = append(texts, string(word))
	}
	return texts
}

// claimsOf returns a JSON object, or "" without any claim.
func claimsOf(written []string) (string, error) {
	if len(written) == 0 {
		return "", nil
	}
	claims := map[string]json.RawMessage{}
	for _, claim := range written {
		name, value, found := strings.Cut(claim, "=")
		name, isJSON := strings.CutSuffix(name, ":")
		switch {
		case !found || name == "" || isJSON && !json.Valid([]byte(value)):
			return "", fmt.Errorf(`--claim %q: write name=text or name:=JSON, such as groups:='["a", "b"]'`, claim)
		case claims[name] != nil:
			return "", fmt.Errorf(`--claim %s is given twice: for a list, write %[1]s:='["a", "b"]'`, name)
		case !isJSON && slices.Contains(served.TimeClaims, name):
			return "", fmt.Errorf("--claim %q: a time is a number of seconds since 1970, so write %s:=1700000000", claim, name)
		case isJSON:
			claims[name] = json.RawMessage(value)
		default:
			claims[name], _ = json.Marshal(value) // a string always can be
		}
	}
	all, err := json.Marshal(claims)
	return string(all), err
}
