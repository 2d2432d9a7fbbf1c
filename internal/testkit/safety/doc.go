// Package safety drives the real handler through random histories and judges every write. It holds only tests.
//
// A seed fixes the settings, the account, what people do to it, which events are lost, late or doubled, which calls
// fail, where an invocation crashes, and the order in which the calls of concurrent passes are answered. Each
// history runs in a testing/synctest bubble and one scheduler answers one call at a time, so a seed reproduces until
// the handler's calls change. A failing seed prints its history.
//
//	go test ./internal/testkit/safety                                 # 400 seeds
//	go test ./internal/testkit/safety -run TestSeeds -seeds 1234 -v   # one history, call by call
//	make simulate SEEDS=1-5000
//	make mutate
//
// # The oracle
//
// The oracle (facts_test.go and oracle*_test.go) restates the rules from the account's true state. It shares no code
// with the handler. It holds that:
//
//   - A write has a voucher, the right type and policy, and an intent in the journal. It respects every guard, and no
//     other pass writes to the cluster meanwhile.
//   - All that a write rests on was true at some time in the 10 s before it was sent.
//   - A type under which a role's nodes were seen to join is never called an error, replaced, or restored as another.
//   - Only a cluster's latest follow-up has a successor. The queue runs empty once the sweeps stop.
//   - Two hours after the faults stop, every promised repair is made, our dead entries are gone, every intent has its
//     outcome, every open error was told, and no outbox holds a notice.
//
// It excuses only what no implementation could know. Each excuse is marked "Excuse:", and together they are the limits
// of the guarantee. docs/security.md lists those that can lead to a wrong write.
//
// # Mutants
//
// The shipped code has no switch for any guard. make mutate builds the simulation once, with an overlay in which a
// variable names the guards to leave out. For each mutant it searches for a failing seed, and checks that the same seed
// passes with every guard in place. Three guards have a second line behind them, and are removed together with it:
// clusters with the handler's own filter, paused with the journal's check, and sharedRole with unknown.
//
// Guards are found by comments that start with "guard:", at the end of a statement's first line or on the line above
// it. Several may share a name. What follows the colon says what the mutant does:
//
//	table       each row of the table below can be removed by its name
//	NAME false  the condition, or the value that is assigned or returned, is forced; so is NAME true
//	NAME zero   that value is its type's zero
//	NAME skip   the statement is not run
//
// A new guard needs a marker or a row in the table, a rule in the oracle, and a row in mutants_test.go. The tests fail
// while a guard has no mutant, or a mutant has no guard.
package safety
