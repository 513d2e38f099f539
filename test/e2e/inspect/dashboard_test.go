package inspect_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
)

var screenshots = flag.String("screenshots", "", "folder in which to leave a picture of each page")

const (
	markup  = `<img src=x onerror="document.title='run'">`
	green   = "rgb(23, 115, 74)"
	isStale = `document.body.classList.contains("stale")`
)

// startDashboard returns the page's URL.
func startDashboard(t *testing.T, args ...string) string {
	t.Helper()
	command := harness.Command{Path: harness.Binary(t, "fairway"), Args: append([]string{"dashboard", "--browser=false"}, args...)}
	return harness.Start(t, command).AwaitLog(t, `is at (http://\S+)\s`)[1]
}

type page struct{ *harness.Browser }

func (p page) picture(t *testing.T, name string) {
	t.Helper()
	if *screenshots != "" {
		p.Screenshot(t, filepath.Join(*screenshots, name+".png"))
	}
}

func (p page) tab(t *testing.T, name string) {
	t.Helper()
	p.Enter(t, "nav [data-tab="+name+"]")
	p.Await(t, `document.querySelector("nav [aria-current]").dataset.tab === "`+name+`"`)
}

func (p page) awaitNo(t *testing.T, selector, text string) {
	t.Helper()
	p.Await(t, fmt.Sprintf("!document.querySelector(%q).innerText.includes(%q)", selector, text))
}

func style(selector, property string) string {
	return fmt.Sprintf("getComputedStyle(document.querySelector(%q)).%s", selector, property)
}

func TestDashboard(t *testing.T) {
	p := page{harness.StartBrowser(t)}
	t.Run("a host", p.host)
	t.Run("a request", p.request)
	t.Run("search", p.search)
	t.Run("findings", p.findings)
	t.Run("outages", p.outages)
	t.Run("changed files", p.changedFiles)
	t.Run("ten thousand services", p.tenThousandServices)
}

func (p page) host(t *testing.T) {
	rival := harness.WriteFile(t, "rival.yaml", object("ServiceEntry", "reviews-vm",
		"{hosts: [reviews.shop.svc.cluster.local], resolution: DNS, ports: [{name: http, number: 9080, protocol: HTTP}]}")+
		routes(`http: [{match: [{headers: {user: {exact: tester}}}], route: [{destination: {host: reviews, subset: v3}}]},
    {route: [{destination: {host: reviews, subset: v1}, weight: 90}, {destination: {host: reviews, subset: v2}, weight: 10}]}]`))
	url := startDashboard(t, "-f", meshDir, "-f", "testdata/reviews", "-f", rival)
	p.Open(t, url)

	const reviews = `#hosts a[href*="host=reviews"]`
	p.Enter(t, reviews)
	p.AwaitText(t, "#main", "90%", "10%", "subset v1", "2/2 endpoints ready · mTLS")
	p.AwaitText(t, ".winner", "Service shop/reviews")
	p.AwaitText(t, ".loser", "ServiceEntry shop/reviews-vm")
	p.AwaitText(t, ".differences", "ServiceEntry shop/reviews-vm")
	p.AwaitText(t, ".fails", "subset v3", "fails with 503")
	p.Await(t, fmt.Sprintf(`document.activeElement.matches(%q) && document.activeElement.ariaCurrent === "true"`, reviews))
	p.Await(t, style(".name", "borderColor")+` === "`+green+`"`)
	p.Focus(t, "#search")
	p.picture(t, "host")

	p.Type(t, "#endpoint", "v2-5d8f")
	p.awaitNo(t, "#endpoints", "10.244.3.1")
	p.AwaitText(t, "#endpoints", "10.244.3.3:9080")
	p.Await(t, `document.activeElement.id === "endpoint"`)
	p.picture(t, "endpoints")

	p.Enter(t, `#hosts a[href*="host=ledger"]`)
	p.AwaitText(t, ".loser", "not exported to default")
	p.Await(t, style(".name", "borderColor")+` !== "`+green+`"`)
	for _, namespace := range []string{"shop ", "Shop"} {
		p.Type(t, "#from", "sh_op")
		p.AwaitText(t, "#main", "not the name of a namespace")
		p.Type(t, "#from", namespace)
		p.AwaitText(t, ".winner", "Service shop/ledger")
	}

	p.tab(t, "sources")
	p.tab(t, "hosts")
	p.AwaitText(t, "#main", "ledger.shop.svc.cluster.local", "in namespace shop")

	p.Enter(t, `#hosts a[href*="host=archive"]`)
	p.AwaitText(t, "#main", "ServiceEntry legacy/archive", "needs an IP address", "use resolution DNS")
	p.picture(t, "invalid")
}

func (p page) request(t *testing.T) {
	p.Open(t, startDashboard(t, "-f", bookshop))
	p.Enter(t, `#hosts a[href*="host=reviews"]`)
	p.Enter(t, `.name a[href*="9080"]`)
	p.AwaitText(t, "#main", "in namespace default", "100% unknown", "no label of Namespace default")

	p.Type(t, "#caller", "deploy/wbe")
	p.AwaitText(t, "#main", "did you mean deploy/web?")
	p.Type(t, "#caller", "deploy/web")
	p.Type(t, "#url", "http://reviews:9080/drafts/1")
	p.AwaitText(t, ".arm.allowed", "90%", "subset v1", "reviews-v1-1", "mTLS", "AuthorizationPolicy shop/readers")
	p.AwaitText(t, ".arm.denied", "10%", "subset v2", "AuthorizationPolicy shop/no-drafts spec.rules[0]", "denied with 403")
	p.Await(t, style(".arm.allowed .percent", "color")+` === "`+green+`" && `+style(".arm.denied .percent", "color")+` !== "`+green+`"`)
	p.Await(t, `document.activeElement.id === "url" && (path => path.scrollWidth <= path.clientWidth)(document.querySelector(".path"))`)
	p.picture(t, "request")

	p.Type(t, "#headers", "accept: */*\nx-user: tester")
	p.AwaitText(t, ".outcomes", "100% denied with 403")
	p.Type(t, "#claims", "{")
	p.AwaitText(t, "#main", "not a JSON object")
	p.Type(t, "#claims", `{"sub": "secret"}`)
	p.Type(t, "#headers", "cookie: secret")
	p.Type(t, "#url", "http://reviews:9080/?key=secret")
	p.AwaitText(t, "h2", "/?key=secret")
	p.tab(t, "sources")
	p.tab(t, "request")
	p.AwaitText(t, "#main", "/?key=secret", "signature is good")
	p.Await(t, `location.href.includes("reviews") && ![location, ...document.links].some((at) => at.href.includes("secret"))`)

	p.tab(t, "gateways")
	p.AwaitText(t, ".gateway", "Gateway shop/public", "1 of 1 pod ready", "80 HTTP", "HTTPRoute shop/reviews")
	p.Enter(t, ".gateway a")
	p.AwaitText(t, ".outcomes", "fails with 404")
	p.Type(t, "#url", "http://shop.example.com/reviews/drafts")
	p.AwaitText(t, ".path", "Gateway shop/public", "rewrites the path to /drafts", "66.7%", "33.3%")
	p.picture(t, "through-gateway")

	p.Open(t, startDashboard(t, "-f", bookshop, "-f", "testdata/ambient.yaml")+"#tab=gateways&from=shop&caller=deploy/web&url=reviews:9080")
	p.AwaitText(t, ".gateway:last-child", "Gateway shop/waypoint", "A waypoint")
	p.awaitNo(t, ".gateway:last-child", "waypoint.shop")
	p.picture(t, "gateways")
	p.Enter(t, `.gateway:last-child a[href*="host=reviews"]`)
	p.AwaitText(t, "#main", "Through the waypoint Gateway shop/waypoint", "90%")
	p.tab(t, "request")
	p.AwaitText(t, ".path", "Caller's ztunnel", "Waypoint", "90%", "mTLS (HBONE)", "Server's ztunnel")
	p.picture(t, "through-waypoint")
}

func (p page) search(t *testing.T) {
	wildcard := harness.WriteFile(t, "wildcard.yaml", object("ServiceEntry", "cloud", "{hosts: ['*.cloud.test'], ports: [{name: tls, number: 443, protocol: TLS}]}"))
	p.Open(t, startDashboard(t, "-f", meshDir, "-f", wildcard))
	for _, c := range [][2]string{
		{"legacy/archive", "archive.example.com"},
		{"cart.shop:80", "cart.shop.svc.cluster.local"},
		{"Payments.example.com.", "payments.example.com"},
		{"eu.store.cloud.test", "*.cloud.test"},
		{"http://ledger.shop:9000/a", "ledger.shop.svc.cluster.local"},
	} {
		p.Type(t, "#search", c[0])
		p.AwaitText(t, "#hosts", c[1], "1 of 1 host")
		p.AwaitText(t, "h2", c[1])
	}
	p.Type(t, "#search", "crat.shop")
	p.AwaitText(t, "#hosts", "Did you mean", "cart.shop.svc.cluster.local")
	p.Enter(t, "#search")
	p.AwaitText(t, "#main", "nothing defines it")
	p.Await(t, `document.activeElement.id === "search"`)
	p.picture(t, "unknown")

	p.tab(t, "conflicts")
	p.Type(t, "#search", "legacy/archive")
	p.AwaitText(t, "#main", "needs an IP address")
	p.awaitNo(t, "#main", "not implemented, so")
	p.Type(t, "#search", "reason")
	p.Await(t, `!document.querySelector("#main table")`)
}

func (p page) findings(t *testing.T) {
	var objects strings.Builder
	for i := range 400 {
		objects.WriteString(object("VirtualService", fmt.Sprint("a", i), fmt.Sprintf("{hosts: [a%d.test], http: [{route: [{destination: {host: gone}}]}]}", i)))
	}
	objects.WriteString(object("ServiceEntry", "z"+strings.Repeat("z", 200), "{hosts: [z.test], resolution: STATIC, endpoints: [{address: "+strings.Repeat("x", 3000)+"}]}"))
	p.Open(t, startDashboard(t, "-f", harness.WriteFile(t, "many.yaml", objects.String()))+"#tab=conflicts")
	p.AwaitText(t, "h2", "400 warnings")
	p.AwaitText(t, "#main table", "invalid", "Remedy")
	p.Await(t, `innerWidth === 1280 && document.querySelector("#main table td").getBoundingClientRect().top < innerHeight`)
	p.Await(t, `[...document.querySelectorAll("#main td")].every((cell) => cell.getBoundingClientRect().right <= innerWidth && cell.scrollWidth <= cell.clientWidth + 1)`)
	p.AwaitText(t, "#main", "leaves it out", "100 more")
	p.picture(t, "findings")
}

func (p page) outages(t *testing.T) {
	one, two := harness.StartDiscovery(t, "--configDir="+meshDir), harness.StartDiscovery(t, "--configDir="+meshDir)
	server := "--server=" + one.Address(t, "monitoringAddr") + "," + two.Address(t, "monitoringAddr")
	connect(t, one, "<b>bold", func(xdstest.Response, xdstest.Config) error { return errors.New(markup) })
	connect(t, one, "content", nil)
	p.Open(t, startDashboard(t, server)+"#tab=proxies")
	p.AwaitText(t, "#main", "rejecting", "synced", "<b>bold", markup)
	p.Await(t, `!document.querySelector("img") && document.title === "Fairway"`)
	p.Await(t, style("#main .good", "color")+` === "`+green+`"`)
	p.picture(t, "proxies")

	one.Signal(syscall.SIGSTOP)
	p.AwaitText(t, "#banner", "Incomplete")
	p.AwaitText(t, "#main", "Unknown")
	p.picture(t, "partial")
	p.tab(t, "hosts")
	p.AwaitText(t, "#hosts", "cart.shop")
	p.tab(t, "proxies")
	one.Signal(syscall.SIGCONT)
	p.AwaitText(t, "#main", "synced")

	one.Signal(syscall.SIGSTOP)
	two.Signal(syscall.SIGSTOP)
	p.AwaitText(t, "#banner", "Out of date", "is not answering") // once a request has timed out, it would show that error instead
	one.Signal(syscall.SIGCONT)
	two.Signal(syscall.SIGCONT)
	p.Await(t, "!"+isStale+` && document.querySelector("#banner").innerText === ""`)

	two.Kill()
	p.AwaitText(t, "#banner", "Incomplete")
	one.Kill()
	p.AwaitText(t, "#banner", "Out of date", "refused")
	p.Await(t, style("#main .good", "color")+` !== "`+green+`"`)
	p.picture(t, "stale")
	p.tab(t, "conflicts")
	p.AwaitText(t, "#main", "EnvoyFilter legacy/tweak", "DIFFERENCES FROM ISTIOD")
	p.tab(t, "hosts")
	p.AwaitText(t, "#main", "Not known")
}

func (p page) changedFiles(t *testing.T) {
	path := split(t, "v1", 90, "v2", 10)
	content, err := os.ReadFile(split(t, "v1", 75, "v2", 25))
	harness.Must(t, err)
	p.Open(t, startDashboard(t, "-f", "testdata/reviews", "-f", path))
	p.AwaitText(t, "#main", "90%")
	harness.ReplaceFile(t, path, string(content))
	p.AwaitText(t, "#main", "75%")
	harness.ReplaceFile(t, path, "kind: [")
	p.Enter(t, `.name a[href*="9080"]`)
	p.AwaitText(t, ".doubts", "The verdict is unknown", "split.yaml")
	p.picture(t, "doubts")
	harness.Must(t, os.Remove(path))
	p.AwaitText(t, "#banner", "cannot be read again")
}

func (p page) tenThousandServices(t *testing.T) {
	dir := t.TempDir()
	for namespace := range 10 {
		var manifests strings.Builder
		for i := range 1000 {
			fmt.Fprintf(&manifests, "---\n{apiVersion: v1, kind: Service, metadata: {name: s%d, namespace: n%d}, spec: {ports: [{port: 80}]}}\n", i, namespace)
		}
		harness.Must(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(namespace, ".yaml")), []byte(manifests.String()), 0o600))
	}
	p.Open(t, startDashboard(t, "-f", dir))
	p.AwaitText(t, "#hosts", "100 of 10,000 hosts")
	p.Await(t, `document.querySelectorAll("a").length < 110`)
	p.Type(t, "#search", "s999.n7")
	p.AwaitText(t, "h2", "s999.n7.svc.cluster.local")
}
