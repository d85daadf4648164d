%% The Erlang/OTP peer: bare processes, with no gen_server. docs/compare.md defines the workloads.
-module(erlang_peer).
-export([main/1]).
-compile({inline, [random/1, other/2]}).
-define(MANY, 1000000).
-define(TOKENS, 100000).
-define(SENDERS, 100).
-define(BURST, 1000).
-define(REPORT, -1).
-define(DATA, 0).
-define(ACK, 1).

main([Workload, Cores, Seconds]) ->
    %% High priority lets the driver put every token in flight before it is descheduled.
    process_flag(priority, high),
    process_flag(message_queue_data, off_heap),
    put(timed_seconds, list_to_float(Seconds)),
    try run(Workload, list_to_integer(Cores)) of
        Figure -> io:format("~w~n", [Figure]), halt(0)
    catch Class:Why:Stack ->
        io:format(standard_error, "check failed: ~0p~n", [{Class, Why, Stack}]),
        halt(1)
    end.

run("version", _) ->
    io:format("OTP ~s, erts ~s, ~s~n",
              [erlang:system_info(Key) || Key <- [otp_release, version, emu_flavor]]),
    halt(0);
run("pairs", Cores) -> rings(2 * Cores, 2, 200);
run("pingpong", _) -> rings(1, 2, 1);
run("ring", _) -> rings(1, 1000, 1);
run("fanin", _) -> fanin();
run("scatter", _) -> scatter();
run("skynet", _) -> skynet_once(), skynet(0, 0);
run("idle", _) -> Before = rss(), populate_many(), (rss() - Before) / ?MANY;
run("stream", _) -> {Rate, _} = client(8192, 1024), Rate;
run("rtt", _) ->
    {_, Samples} = client(1, 1),
    lists:nth(length(Samples) div 2 + 1, lists:sort(Samples));
run("serve", _) ->
    process_flag(priority, normal),
    register(server, self()),
    io:format("ready~n"),
    receive {hello, Client} -> Client ! self(), serve(Client, 0, 0) end.

seconds() -> erlang:monotonic_time(nanosecond) * 1.0e-9.
timed(F) -> T = seconds(), Result = F(), {seconds() - T, Result}.
collect(N) -> collect(N, 0).
collect(0, Sum) -> Sum;
collect(N, Sum) -> receive V -> collect(N - 1, Sum + V) after 30000 -> error(timeout) end.
report(Pids) -> lists:foreach(fun(P) -> P ! ?REPORT end, Pids), collect(length(Pids)).
expect(N) -> put(expected, expected() + N).
expected() -> case get(expected) of undefined -> 0; N -> N end.

%% Grows a round to about 0.4 s, warms up, then times rounds. A round returns its seconds.
measure(N, PerN, Round) -> steady(warm(N, Round, seconds() + 0.5), Round, 0, 0) * PerN.
warm(N, Round, End) ->
    T = Round(N),
    Next = if T < 0.3 -> ceil(N * min(8, 0.4 / T)); true -> N end,
    case seconds() < End of true -> warm(Next, Round, End); false -> Next end.

steady(N, Round, Seconds, Total) ->
    case Seconds >= get(timed_seconds) of
        true -> Total / Seconds;
        false -> steady(N, Round, Seconds + Round(N), Total + N)
    end.

hop(Driver, Next, Sum) ->
    receive
        ?REPORT -> Driver ! Sum, hop(Driver, Next, Sum);
        0 -> Driver ! 1, hop(Driver, Next, Sum + 1);
        V -> Next ! V - 1, hop(Driver, Next, Sum + V + 1)
    end.

ring(Size) ->
    Driver = self(),
    Pids = [spawn(fun() -> receive Next -> hop(Driver, Next, 0) end end)
            || _ <- lists:seq(1, Size)],
    [P ! Next || {P, Next} <- lists:zip(Pids, tl(Pids) ++ [hd(Pids)])],
    Pids.

rings(Count, Size, Tokens) ->
    Rings = [ring(Size) || _ <- lists:seq(1, Count)],
    All = Count * Tokens,
    Rate = measure(100, All, fun(N) ->
        {T, All} = timed(fun() ->
            [hd(R) ! N - 1 || R <- Rings, _ <- lists:seq(1, Tokens)],
            collect(All)
        end),
        expect(All * (N * (N + 1) div 2)),
        T
    end),
    true = report(lists:append(Rings)) =:= expected(),
    Rate.

counter(Driver, Senders, Sum) ->
    receive
        ?REPORT -> Driver ! Sum;
        V when V band 1023 =:= ?BURST - 1 ->
            element(V bsr 10 + 1, Senders) ! 0,
            counter(Driver, Senders, Sum + V + 1);
        V -> counter(Driver, Senders, Sum + V + 1)
    end.

sender(Driver, Counter, Id, Before) ->
    case receive 0 -> Before; N -> N end of
        0 -> Driver ! 0, sender(Driver, Counter, Id, 0);
        Left -> burst(Counter, Id bsl 10, ?BURST), sender(Driver, Counter, Id, Left - 1)
    end.

burst(_, _, 0) -> ok;
burst(Counter, V, Left) -> Counter ! V, burst(Counter, V + 1, Left - 1).
fanin() ->
    Driver = self(),
    Counter = spawn_opt(fun() -> receive Table -> counter(Driver, Table, 0) end end,
                        [{message_queue_data, off_heap}]),
    Senders = [spawn(fun() -> sender(Driver, Counter, Id, 0) end)
               || Id <- lists:seq(0, ?SENDERS - 1)],
    Counter ! list_to_tuple(Senders),
    PerBurst = 1024 * ?BURST * ?SENDERS * (?SENDERS - 1) div 2
        + ?SENDERS * ?BURST * (?BURST + 1) div 2,
    Rate = measure(1, ?SENDERS * ?BURST, fun(N) ->
        {T, 0} = timed(fun() -> [S ! N || S <- Senders], collect(?SENDERS) end),
        expect(N * PerBurst),
        T
    end),
    true = report([Counter]) =:= expected(),
    Rate.

random(X) -> X * 48271 rem 2147483647.
other(Id, X) -> (Id + 1 + X rem (?MANY - 1)) rem ?MANY.
forward(Driver, Id, Count) ->
    receive
        ?REPORT -> Driver ! Count, forward(Driver, Id, Count);
        V ->
            X = random(V band 16#ffffffff),
            case V bsr 32 of
                0 -> Driver ! X + Id;
                Hops ->
                    Next = element(other(Id, X) + 1, persistent_term:get(table)),
                    Next ! ((Hops - 1) bsl 32) bor X
            end,
            forward(Driver, Id, Count + 1)
    end.

populate_many() ->
    Driver = self(),
    Batch = fun(From) ->
        Pids = [spawn(fun() -> forward(Driver, Id, 0) end) || Id <- lists:seq(From, From + 999)],
        0 = report(Pids),
        Pids
    end,
    Starts = lists:seq(0, ?MANY - 1, 1000),
    persistent_term:put(table, list_to_tuple(lists:flatmap(Batch, Starts))),
    garbage_collect().

inject(_, ?TOKENS, _) -> ok;
inject(Table, K, N) ->
    element(K * 10 + 1, Table) ! ((N - 1) bsl 32) bor (K + 1),
    inject(Table, K + 1, N).

walk(Id, X, 1) -> X + Id;
walk(Id, X, N) -> walk(other(Id, X), random(X), N - 1).
scatter() ->
    populate_many(),
    Table = persistent_term:get(table),
    Rate = measure(20, ?TOKENS, fun(N) ->
        {T, Sum} = timed(fun() -> inject(Table, 0, N), collect(?TOKENS) end),
        Sum = lists:sum([walk(K * 10, random(K + 1), N) || K <- lists:seq(0, ?TOKENS - 1)]),
        expect(N * ?TOKENS),
        T
    end),
    true = report(tuple_to_list(Table)) =:= expected(),
    Rate.

rss() ->
    {ok, File} = file:open("/proc/self/status", [read, raw]),
    {ok, Text} = file:read(File, 8192),
    {Kb, _} = string:to_integer(string:trim(lists:nthtail(6, string:find(Text, "VmRSS:")))),
    Kb * 1024.

tree(Parent, First, 1) -> Parent ! First;
tree(Parent, First, Size) -> branch(self(), First, Size div 10, 10), Parent ! gather(10, 0).
branch(_, _, _, 0) -> ok;
branch(Self, First, Size, Left) ->
    spawn(fun() -> tree(Self, First, Size) end),
    branch(Self, First + Size, Size, Left - 1).

gather(0, Sum) -> Sum;
gather(N, Sum) -> receive V -> gather(N - 1, Sum + V) end.
skynet_once() ->
    {T, Sum} = timed(fun() -> branch(self(), 0, ?MANY, 1), collect(1) end),
    Sum = ?MANY * (?MANY - 1) div 2,
    T.

skynet(Seconds, Trees) ->
    case Seconds >= get(timed_seconds) of
        true -> Seconds / Trees;
        false -> skynet(Seconds + skynet_once(), Trees + 1)
    end.

serve(Client, Count, Sum) ->
    receive
        <<?DATA:64, Seq:64, _:128>> -> serve(Client, Count + 1, Sum + Seq);
        <<?ACK:64, Seq:64, _:128>> ->
            Client ! <<?ACK:64, (Count + 1):64, (Sum + Seq):64, 0:64>>,
            serve(Client, Count + 1, Sum + Seq)
    end.

client(Window, Every) ->
    process_flag(priority, normal),
    {server, 'server@127.0.0.1'} ! {hello, self()},
    Server = receive Pid when is_pid(Pid) -> Pid after 10000 -> error(connect) end,
    Link = {Server, Window, Every},
    {Sent, Base, _} = pump(Link, 0, 0, seconds() + 0.5, []),
    End = seconds() + get(timed_seconds),
    {T, {_, Acked, Samples}} = timed(fun() -> pump(Link, Sent, Base, End, []) end),
    {(Acked - Base) / T, Samples}.

pump({Server, Window, Every} = Link, Sent, Before, End, Samples) ->
    Last = seconds(),
    fill(Server, Sent + 1, Before + Window, Every),
    receive <<?ACK:64, Acked:64, Sum:64, _:64>> ->
        T = seconds(),
        Sum = Acked * (Acked + 1) div 2,
        if T < End -> pump(Link, Before + Window, Acked, End, [(T - Last) * 1.0e6 | Samples]);
           true -> {Before + Window, Acked, Samples}
        end
    after 10000 -> error(timeout)
    end.

fill(_, Seq, Last, _) when Seq > Last -> ok;
fill(Server, Seq, Last, Every) ->
    Op = case Seq rem Every of 0 -> ?ACK; _ -> ?DATA end,
    Server ! <<Op:64, Seq:64, 0:128>>,
    fill(Server, Seq + 1, Last, Every).
