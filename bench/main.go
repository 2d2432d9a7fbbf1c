package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"time"
)

// figure is one scenario, and the rows that come of it.
type figure struct {
	name, about string
	measure     func(context.Context, *programs) ([]row, error)
}

func figures() []figure {
	return []figure{
		{"repair", "from a delete's event to the last write, less settleSeconds", measureRepair},
		{"hang", "the same with 100 nodes, while each read in turn is never answered", measureHang},
		{"memory", "full diagnoses of clusters of 30 groups, 5,000 nodes and 3,000 access entries", measureMemory},
		{"sweep", "100 clusters in one region, then 1,000 in ten; the account's clock skips the waits", measureSweep},
		{"bill", "a month of 10 clusters at default settings and list prices, with no free tier", measureBill},
		{"busy", "the same month with 2,000 launches and 1,000 network changes a day", measureBusyBill},
		{"wake", "from a fault to its message, the slowest of 50 clusters, on the virtual clock", measureWake},
		{"calls", "calls in a routine sweep of a healthy cluster, its VPC's included", measureCalls},
		{"storm", "1,000 events for one cluster within a minute, in real time", measureStorm},
		{"diagnose", "`nodemedic diagnose` of a cluster with 10 groups", measureDiagnosis},
		{"check", "`nodemedic check` of a large plan with one fault, beyond its reads of an account file", measureCheck},
		{"status", "`nodemedic status` of 100 clusters, from exec to exit", measureStatus},
		{"replay", "`nodemedic replay` of a 100 MB CloudTrail log", measureReplay},
		{"coldstart", "from exec to the first poll of the Runtime API", measureColdStart},
		{"size", "the function for arm64, stripped and zipped", measureSize},
	}
}

var verbose = flag.Bool("v", false, "also list the calls behind each figure")

func main() {
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: bench [-v] [-memory MB] [FIGURE...]")
		for _, f := range figures() {
			fmt.Fprintf(os.Stderr, "  %-10s %s\n", f.name, f.about)
		}
		flag.PrintDefaults()
	}
	flag.IntVar(&settings.MemoryMB, "memory", settings.MemoryMB, "the function's memoryMB")
	flag.Parse()
	os.Exit(run(flag.Args()))
}

func run(names []string) (status int) {
	if runtime.GOOS != "linux" {
		fmt.Fprintln(os.Stderr, "bench: memory and processor time are read from Linux, and this is", runtime.GOOS)
		return 2
	}
	if err := settings.Validate(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		return 2
	}
	chosen := figures()
	for _, name := range names {
		if !slices.ContainsFunc(chosen, func(f figure) bool { return f.name == name }) {
			fmt.Fprintf(os.Stderr, "bench: there is no figure %q\n", name)
			flag.Usage()
			return 2
		}
	}
	chosen = slices.DeleteFunc(chosen, func(f figure) bool { return len(names) > 0 && !slices.Contains(names, f.name) })

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	dir, err := os.MkdirTemp("", "nodemedic-bench-")
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		return 2
	}
	defer os.RemoveAll(dir)
	built := newPrograms(ctx, dir)

	fmt.Printf("%s, %s/%s, %d cores of %s\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), processor())
	fmt.Printf("Nothing here runs on AWS. The simulated account adds %v to each call, and throttles.\n", latency)
	fmt.Printf("The function has %d MB, and so %.2f of a core.\n", settings.MemoryMB, coreShare(settings.MemoryMB))
	for _, f := range chosen {
		began, load := time.Now(), loadAverage()
		fmt.Printf("\n%s: %s\n", f.name, f.about)
		rows, err := f.measure(ctx, built)
		printRows(os.Stdout, rows)
		fmt.Printf("  took %v; load average at the start %s\n", time.Since(began).Round(time.Second), load)
		if err != nil {
			fmt.Fprintf(os.Stderr, "bench: %s: %v\n", f.name, err)
			status = 2
		} else if slices.ContainsFunc(rows, row.missed) {
			status = max(status, 1)
		}
		if ctx.Err() != nil {
			break
		}
	}
	return status
}

// detail prints what -v asks for.
func detail(text string) {
	if *verbose {
		for line := range strings.Lines(text) {
			fmt.Printf("    %.200s\n", strings.TrimRight(line, "\n"))
		}
	}
}
