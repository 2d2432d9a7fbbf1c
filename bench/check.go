package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/nodemedic/nodemedic/internal/fakeaws"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
	"github.com/nodemedic/nodemedic/internal/testkit/plans"
)

// cost is what one run of the CLI took.
type cost struct {
	processor time.Duration
	peak      int64
}

func (c cost) beyond(base cost) cost { return cost{c.processor - base.processor, c.peak - base.peak} }

// measureCheck takes the cost of the reads from a plan that holds only the fault.
func measureCheck(ctx context.Context, built *programs) ([]row, error) {
	base, _, err := checkPlan(ctx, built, 0)
	if err != nil {
		return nil, err
	}
	small, size, err := checkPlan(ctx, built, 5_000)
	if err != nil {
		return nil, err
	}
	large, largeSize, err := checkPlan(ctx, built, 50_000)
	if err != nil {
		return nil, err
	}
	small, large = small.beyond(base), large.beyond(base)
	slower, larger := ratio(large.processor, small.processor), ratio(large.peak, small.peak)
	return []row{
		{"processor time, 5,000 resources in " + megabytes(size), millis(small.processor), "the reads " + millis(base.processor), "≤ 2 s", small.processor <= 2*time.Second},
		{"peak", megabytes(small.peak), "the reads " + megabytes(base.peak), "≤ 300 MB", small.peak <= 300*mb},
		{"processor time, 50,000 in " + megabytes(largeSize), fmt.Sprintf("%s, %.1f×", seconds(large.processor), slower), "", "≤ 12×", slower <= 12},
		{"peak", fmt.Sprintf("%s, %.1f×", megabytes(large.peak), larger), "", "≤ 12×", larger <= 12},
	}, nil
}

// checkPlan gives the medians of three runs, each of which must blame the fault.
func checkPlan(ctx context.Context, built *programs, resources int) (c cost, size int64, err error) {
	cli, err := built.cli()
	if err != nil {
		return c, 0, err
	}
	accountFile, planFile := filepath.Join(built.dir, "account.json"), filepath.Join(built.dir, "plan.json")
	encoded, err := json.Marshal(tenGroups())
	text := largePlan(resources).JSON()
	if err = cmp.Or(err, os.WriteFile(accountFile, encoded, 0o600), os.WriteFile(planFile, []byte(text), 0o600)); err != nil {
		return c, 0, err
	}
	defer os.Remove(planFile)
	// With an account file it calls nothing. If it did, it would reach only this.
	nowhere := httptest.NewServer(http.NotFoundHandler())
	defer nowhere.Close()
	var times []time.Duration
	var peaks []int64
	for range 3 {
		var printed bytes.Buffer
		command := exec.CommandContext(ctx, cli, "check", planFile, "--account", accountFile)
		command.Env, command.Stdout = append((&fakeaws.Server{URL: nowhere.URL}).Env(sample.Region), "HOME="+built.dir), &printed
		peak, err := peakOfRun(command, 1)
		if err != nil {
			return c, 0, err
		}
		if !strings.Contains(printed.String(), "caused by aws_route.out\n") {
			return c, 0, fmt.Errorf("check did not blame the route: %.2000s", &printed)
		}
		times, peaks = append(times, command.ProcessState.UserTime()+command.ProcessState.SystemTime()), append(peaks, peak)
	}
	return cost{median(times), median(peaks)}, int64(len(text)), nil
}

// roomInVpc leaves space, of 200, for the subnets and tables that the sample has.
const roomInVpc = 190

// largePlan destroys the nodes' default route, and creates services of ten resources, each in an instance of one module.
// All ten are of types that check follows. They refer to each other. The first lie in the cluster's VPC, up to AWS's
// default quota of subnets and route tables.
func largePlan(resources int) *plans.Plan {
	p := plans.New(sample.Region).Destroy("aws_route.out",
		fmt.Sprintf(`{"route_table_id":%q,"destination_cidr_block":"0.0.0.0/0","nat_gateway_id":%q}`, sample.PrivateRouteTable, sample.NatGatewayID))
	// A real resource has some thirty attributes, most of them null or left to the provider.
	var rest strings.Builder
	for i := range 12 {
		fmt.Fprintf(&rest, `{"optional_argument_%[1]d":null,"computed_attribute_%[1]d":"?"}`, i)
	}
	rest.WriteString(`{"region":"` + sample.Region + `","tags":{"Team":"platform","Environment":"production","Repository":"infrastructure"}}`)
	for i := range resources / 10 {
		vpc := `"?local.vpc_id"`
		module := fmt.Sprintf(`module.service["s%d"].`, i)
		if i < roomInVpc {
			vpc, module = `"`+sample.VpcID+`"`, fmt.Sprintf(`module.shared["s%d"].`, i)
		}
		add := func(address, format string, values ...any) {
			p.Create(module+address, fmt.Sprintf(format, values...)+rest.String())
		}
		add("aws_vpc.this", `{"cidr_block":"10.1.0.0/16","enable_dns_support":true}`)
		add("aws_subnet.this", `{"vpc_id":%s,"cidr_block":"100.%d.%d.0/24","availability_zone":"eu-west-1a"}`, vpc, 64+i/256, i%256)
		add("aws_route_table.this", `{"vpc_id":%s,"route":"?"}`, vpc)
		add("aws_route_table_association.this", `{"subnet_id":"?aws_subnet.this.id","route_table_id":"?aws_route_table.this.id"}`)
		add("aws_security_group.this", `{"vpc_id":%s,"ingress":"?","egress":"?"}`, vpc)
		add("aws_vpc_security_group_ingress_rule.this", `{"security_group_id":"?aws_security_group.this.id","ip_protocol":"tcp","from_port":443,"to_port":443,"cidr_ipv4":"10.0.0.0/16"}`)
		add("aws_iam_role.this", `{"name":"service-%d","assume_role_policy":%q}`, i, sample.Trust("lambda.amazonaws.com"))
		add("aws_iam_policy.this", `{"name":"service-%d","policy":%q}`, i, sample.Allow("s3:GetObject", "s3:PutObject", "sqs:SendMessage"))
		add("aws_iam_role_policy_attachment.this", `{"role":"service-%d","policy_arn":"?aws_iam_policy.this.arn"}`, i)
		add("aws_launch_template.this", `{"name":"service-%d","latest_version":"?","vpc_security_group_ids":"?aws_security_group.this.id"}`, i)
	}
	return p
}
