// Package mirror lets a diagnosis read an account as it will be after an apply.
//
// Its clients make each read of the real account once, and copy what a plan can change into an account file in memory.
// In a View, those reads are answered by a simulated account instead: that copy, with the plan laid over it. All other
// reads get the real answer. A look in a view may read something that the copy lacked, and must then be made again.
package mirror

import (
	"context"
	"encoding/json"
	"reflect"
	"strings"
	"sync"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go/middleware"

	"github.com/nodemedic/nodemedic/internal/awsapi"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
)

// Mirror is safe for concurrent use.
type Mirror struct {
	// Clients read the real account, unless their context holds a View.
	Clients *awsapi.Clients

	// file is the text of the account file, if that is what they read, and fileLookups the calls that it may be short for.
	file        string
	fileLookups []string

	mu      sync.Mutex
	copied  *account.Account
	version int
	answers map[string]*answer
}

type answer struct {
	once sync.Once
	out  middleware.InitializeOutput
	err  error
}

// New starts with nothing copied.
func New(live *awsapi.Clients, partition, accountID string) *Mirror {
	m := &Mirror{answers: map[string]*answer{}, copied: &account.Account{
		AccountID: accountID, Partition: partition, Regions: map[string]*account.Region{},
		IAM: account.IAM{OpenIDConnectProviders: []account.OpenIDConnectProvider{}},
	}}
	m.Clients = live.With(m.attach)
	return m
}

// Copied lends what has been copied so far, with a number that grows whenever that does.
func (m *Mirror) Copied(use func(copied *account.Account, version int)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	use(m.copied, m.version)
}

// call is one operation on its way through the SDK.
type call struct {
	name, region string
	in           middleware.InitializeInput
	next         middleware.InitializeHandler
}

// spelled is the call's parameters, as text to search and compare.
func (c call) spelled() string {
	text, _ := json.Marshal(c.in.Parameters) // the SDK's inputs are plain data
	return string(text)
}

func (m *Mirror) attach(stack *middleware.Stack) error {
	if stack.ID() == "GetCallerIdentity" { // it is also presigned, as a cluster's token
		return nil
	}
	route := func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
		c, ask := call{stack.ID(), awsmiddleware.GetRegion(ctx), in, next}, m.real
		if view, _ := ctx.Value(viewKey{}).(*View); view != nil {
			ask = view.answer
		}
		out, err := ask(ctx, c)
		return out, middleware.Metadata{}, err
	}
	if err := stack.Initialize.Add(middleware.InitializeMiddlewareFunc("Mirror", route), middleware.After); err != nil {
		return err
	}
	return stack.Deserialize.Add(middleware.DeserializeMiddlewareFunc("MirrorTransport", divert), middleware.After)
}

// real asks the real account, unless it has been asked the same before.
func (m *Mirror) real(ctx context.Context, c call) (middleware.InitializeOutput, error) {
	key := strings.Join([]string{c.region, c.name, c.spelled()}, " ")
	m.mu.Lock()
	if m.answers[key] == nil {
		m.answers[key] = &answer{}
	}
	a := m.answers[key]
	m.mu.Unlock()
	a.once.Do(func() {
		if a.out, _, a.err = c.next.HandleInitialize(ctx, c.in); a.err == nil {
			a.err = m.record(c, a.out)
		}
	})
	if a.err != nil {
		return middleware.InitializeOutput{}, a.err
	}
	// The SDK writes each call's metadata into its output.
	return middleware.InitializeOutput{Result: shallowCopy(a.out.Result).Interface()}, nil
}

// shallowCopy takes and gives a pointer to one of the SDK's inputs or outputs.
func shallowCopy(shape any) reflect.Value {
	copied := reflect.New(reflect.TypeOf(shape).Elem())
	copied.Elem().Set(reflect.ValueOf(shape).Elem())
	return copied
}

// copyPages makes a call of the real account, to its last page.
func (m *Mirror) copyPages(ctx context.Context, c call) error {
	for {
		out, err := m.real(ctx, c)
		token := tokenOf(out.Result)
		if err != nil || token == "" || token == tokenOf(c.in.Parameters) {
			return err
		}
		next := shallowCopy(c.in.Parameters)
		tokenField(next).Set(reflect.ValueOf(&token))
		c.in.Parameters = next.Interface()
	}
}

// tokenField is where an SDK input or output holds its place in a list.
func tokenField(v reflect.Value) reflect.Value {
	if field := v.Elem().FieldByName("NextToken"); field.IsValid() {
		return field
	}
	return v.Elem().FieldByName("Marker")
}

func tokenOf(shape any) string {
	if shape == nil {
		return ""
	}
	if field := tokenField(reflect.ValueOf(shape)); field.IsValid() && !field.IsNil() {
		return field.Elem().String()
	}
	return ""
}
