// Package browser opens reports in headless Chromium, as a user would.
package browser

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"
	"github.com/go-rod/rod/lib/utils"

	"github.com/unsettle-k8s/unsettle/internal/report"
)

// root is the repository, where every command runs.
const root = "../.."

// patience bounds each wait for the page to come to a state.
const patience = 30 * time.Second

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A tab fails its test where rod would panic.
type tab struct {
	*rod.Page
	t testing.TB
}

// chromium is started by the first test, and shared by all.
var (
	launched *launcher.Launcher
	chromium = sync.OnceValues(func() (*rod.Browser, error) {
		program, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
		if err != nil {
			return nil, fmt.Errorf("install Chromium, or name it in $CHROMIUM: %w", err)
		}
		l := launcher.New().Bin(program).Leakless(false).NoSandbox(os.Geteuid() == 0).
			Set("disable-gpu").Set("disable-quic").Set("disable-component-update").Set("host-resolver-rules", "MAP * ~NOTFOUND")
		address, err := l.Launch()
		if err != nil {
			return nil, err
		}
		launched = l
		browser := rod.New().ControlURL(address).NoDefaultDevice()
		return browser, browser.Connect()
	})
)

func TestMain(m *testing.M) {
	if m.Run(); launched != nil {
		if browser, err := chromium(); err != nil || browser.Close() != nil {
			launched.Kill()
		}
		launched.Cleanup()
	}
}

// newTab fails its test if a script throws.
func newTab(t testing.TB) tab {
	t.Helper()
	browser, err := chromium()
	must(t, err)
	page, err := browser.Page(proto.TargetCreateTarget{NewWindow: true}) // a tab behind another is not drawn
	must(t, err)
	p := tab{page, t}.in(t)
	must(t, proto.EmulationSetFocusEmulationEnabled{Enabled: true}.Call(p))
	listening, stop := p.WithCancel()
	listen := listening.EachEvent(func(e *proto.RuntimeExceptionThrown) {
		t.Errorf("the page threw: %s", e.ExceptionDetails.Exception.Description)
	})
	var listener sync.WaitGroup
	listener.Go(listen)
	t.Cleanup(func() {
		stop()
		listener.Wait()
		_ = page.Close() // the browser goes in any case
	})
	p.MustSetViewport(1280, 860, 1, false)
	return p
}

// in returns the same tab for a subtest.
func (p tab) in(t testing.TB) tab {
	return tab{p.WithPanic(func(problem any) {
		t.Helper()
		t.Fatal(problem)
	}), t}
}

func (p tab) open(out string) {
	p.t.Helper()
	p.Timeout(patience).MustNavigate("file://" + filepath.Join(out, "report.html")).MustWaitLoad()
}

// eager looks again sooner than rod would.
func eager() utils.Sleeper {
	return utils.BackoffSleeper(5*time.Millisecond, 100*time.Millisecond, nil)
}

// find waits for an element in the section on show, whose text fits a pattern.
func (p tab) find(selector, pattern string) *rod.Element {
	p.t.Helper()
	found, err := p.Timeout(patience).Sleeper(eager).ElementR("section:not([hidden]) "+selector, pattern)
	if err != nil {
		p.t.Fatalf("no %s has %s: %v. The page says:\n%s", selector, pattern, err, p.MustElement("body").MustText())
	}
	return found
}

func (p tab) texts(selector string) (texts []string) {
	for _, text := range p.MustEval(`s => [...document.querySelectorAll("section:not([hidden]) " + s)].map(e => e.textContent)`, selector).Arr() {
		texts = append(texts, text.Str())
	}
	return texts
}

// wantOnly checks that there are such elements, and that each has the text.
func (p tab) wantOnly(selector, want string) {
	p.t.Helper()
	texts := p.texts(selector)
	if len(texts) == 0 || strings.Count(strings.Join(texts, "\n"), want) < len(texts) {
		p.t.Errorf("want each %s to have %q, got %q", selector, want, texts)
	}
}

// shoot saves a screenshot in $SCREENSHOTS, if that is set.
func (p tab) shoot(name string) {
	if dir := os.Getenv("SCREENSHOTS"); dir != "" {
		p.MustScreenshot(filepath.Join(dir, name+".png"))
	}
}

// build puts a controller in bin.
func build(t *testing.T, program string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", "build", "-o", "bin/", program)
	cmd.Dir = root
	must(t, cmd.Run())
}

// failing runs a command that must find a violation, and returns its --out. Commands mostly wait, so their tests go side by side.
func failing(t *testing.T, args ...string) string {
	t.Helper()
	t.Parallel()
	out := t.TempDir()
	cmd := exec.CommandContext(t.Context(), "bin/unsettle", append(args, "--out", out)...)
	cmd.Dir, cmd.Env = root, append(os.Environ(), "GITHUB_ACTIONS=")
	output, err := cmd.CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 1 {
		t.Fatalf("want exit 1, got %v:\n%s", err, output)
	}
	return out
}

func TestAClickShowsTheRequestAndItsLogs(t *testing.T) {
	out := failing(t, "run", "scenarios/notebook/status-writes-dropped.yaml", "--set", "DEFECT=null-conditions")
	p := newTab(t)
	p.open(out)
	p.find(".details", "conditions: null")
	p.find(".caption", "dropped: reject")
	p.find(".verdict", "still broken")
	p.find(".length", `^\d`)
	p.shoot("notebook")
	for _, lane := range []string{"user", "controller", "built-in controllers", "kubelet"} {
		p.find(".lane > span", "^"+lane+"$")
	}

	p.wantNoSideScroll()
	p.wantEveryChoiceToFit()

	marks := p.Timeout(patience).MustElements(".mark.failed")
	marks.Last().MustClick()
	p.find(".details", "→ 422")
	p.find(".details .log", "Reconciler error.*Required value")

	p.find("[name=actor]", "^").MustSelect("kubelet")
	p.wantOnly(".event .actor", "kubelet")
	p.find(".event", "Pod/test-0 Ready").MustClick()
	p.find(".details .change", `conditions\[Ready\].status\s+- "False"\s+\+ "True"`)

	p.find("[name=actor]", "^").MustSelect("all")
	p.find("[name=object]", "^").MustSelect("Service/test")
	p.wantOnly(".event", "create services test")
}

func TestTheKeyboardAndTheDark(t *testing.T) {
	out := failing(t, "run", "scenarios/workspace/init-crash.yaml", "--set", "DEFECT=ignore-init-containers", "--deadline", "5s")
	p := newTab(t)
	scheme := func(value string) string {
		p.prefer(value)
		return p.MustEval(`() => getComputedStyle(document.body).backgroundColor`).Str()
	}
	p.open(out)
	p.find(".findings", "though its watch then delivered: Pod/ws-test-0 init container setup")
	p.find(".details", "Changes to Workspace/test")
	light, dark := scheme("light"), scheme("dark")
	p.shoot("workspace")
	p.Keyboard.MustType(input.Tab, input.Enter)
	if toggled := scheme("dark"); light == dark || toggled != light {
		t.Errorf("the page is %s in the light, %s in the dark, and %s after the switch", light, dark, toggled)
	}

	for tabs := 0; !p.MustEval(`() => document.activeElement.matches(".events")`).Bool(); tabs++ {
		if p.Keyboard.MustType(input.Tab); tabs > 20 {
			t.Fatal("Tab does not reach the events")
		}
	}
	p.Keyboard.MustType(input.Home)
	p.find(".details", "apply WorkspaceKind/jupyter")
	p.Keyboard.MustType(input.ArrowDown)
	p.find(".details", "WorkspaceKind/jupyter created")
}

func TestARequestToAFakeIsMarkedAsTheViolation(t *testing.T) {
	out := failing(t, "run", "scenarios/serviceinstance/plan-change-race.yaml", "--set", "DEFECT=plan-from-spec", "--deadline", "5s")
	p := newTab(t)
	p.open(out)
	p.find(".details", `breaks p7-delete-carries-failed-plan[^]*DELETE .*plan_id=large`)
	p.shoot("serviceinstance")
	p.find("[name=actor]", "^").MustSelect("controller")
	p.wantOnly(".event .actor", "controller")
	p.find(".event", "broker deprovision")
	p.wantNoSideScroll()

	p.find("[name=clear]", "^").MustClick()
	p.find("[name=text]", "^").MustInput("plan_id=small")
	p.find(".event", "hold broker provision").MustClick()
	p.find(".details", "In production: ")
}

func TestAnExplorationShowsItsGridAndWhereRunsPart(t *testing.T) {
	build(t, "./e2e/subject")
	out := failing(t, "explore", "e2e/testdata/harness/explore.yaml", "--run", "forgetful", "--parallel", "2")
	p := newTab(t)
	p.open(out)
	p.find(".grid button.suspect", "✕").MustClick()
	p.find(":popover-open a", "^").MustClick()
	p.find("[name=actor]", "^").MustSelect("user")
	p.find(".comparison .parting + tr", "fault: .*patch configmaps order").MustElement("button").MustClick()
	p.find(".event[aria-selected=true]", "patch configmaps order")
	p.find(".details", "In production: ")
	p.find(".comparison .differs td:first-child", `data.done = "true"`)
	p.shoot("finding")
	p.wantNoSideScroll()

	p.Timeout(patience).MustElementR("nav a", "explored").MustClick()
	p.find(".grid .passed", "✓")
	if linked, failed := len(p.texts(".grid .suspect + [popover] a")), len(p.texts(".grid button.suspect")); linked != failed {
		t.Errorf("%d of the %d faults that failed lead to a finding", linked, failed)
	}
	p.find(".grid th", "^reject$")
	p.find(".diff", `ConfigMap/order data.done\s+"true"\s+\(missing\)`)
	p.shoot("exploration")
	p.wantNoSideScroll()

	issue := p.copy("button", "Copy as issue")
	files, _ := filepath.Glob(filepath.Join(out, "found/*.md"))
	if len(files) != 1 {
		t.Fatalf("want one issue beside the found file, got %q", files)
	}
	saved, err := os.ReadFile(files[0])
	must(t, err)
	repository, _ := filepath.Abs(root)
	text, _, sealed := strings.Cut(string(saved), "<!-- Once this file is edited")
	if !sealed || issue != text || strings.Contains(issue, out) || strings.Contains(issue, repository) {
		t.Errorf("want what is saved, and no path of this machine; got:\n%s", issue)
	}
	for _, want := range []string{"config: e2e/testdata/harness/unsettle.yaml", "\nunsettle run harness-forgetful", "`Kubernetes v1.", "`subject: github.com/"} {
		if !strings.Contains(issue, want) {
			t.Errorf("%q is not in:\n%s", want, issue)
		}
	}
}

func TestHostileTextStaysText(t *testing.T) {
	const hostile = `</script><img id=forged src=x onerror="document.title='forged'"><b id=forged>`
	p := newTab(t)
	p.open(synthetic(t, hostile, 1, 10))
	p.find(".event", "<img id=forged").MustClick()
	p.find(".details .log", "<img id=forged")
	forged := p.MustHas("#forged")
	p.open(saved(t, func(s *saver) report.Report { return s.hunt(hostile, true) }))
	p.find(".finding h4", "<img id=forged")
	if forged || p.MustHas("#forged") || p.MustInfo().Title == "forged" {
		t.Error("text from a run became markup")
	}
}
