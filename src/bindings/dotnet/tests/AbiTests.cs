using System.Globalization;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text.Json.Nodes;
using GpuEvent.Interop;

namespace GpuEvent.Tests;

/// <summary>The package agrees with gpuevent.json, and a call that blocks holds up no collection.</summary>
internal static class AbiTests
{
    private static readonly JsonNode Description = JsonNode.Parse(File.ReadAllText(Path.Combine(AppContext.BaseDirectory, "gpuevent.json")))!;

    public static void TheVersionIsTheLibrarys() =>
        Equal((string?)Description["library_version"], typeof(Gpu).Assembly.GetName().Version!.ToString(3));

    public static void ThePublicEnumsAreTheLibrarysConstants()
    {
        (Type Type, string Family)[] enums =
        [
            (typeof(GpuStatus), "error"),
            (typeof(GpuBackend), "backend"),
            (typeof(CUEventFlags), "event"),
            (typeof(CUStreamFlags), "stream"),
            (typeof(EventState), "state"),
            (typeof(ZoneState), "progress"),
            (typeof(ZoneSource), "source"),
            (typeof(RecordOptions), "queue"),
            (typeof(CUEventRecordFlags), "queue"),
            (typeof(StreamWaitOptions), "queue"),
            (typeof(BenchCorrections), "applied"),
            (typeof(BenchWarnings), "warning"),
            (typeof(BenchStopReason), "stop"),
            (typeof(BenchVerdict), "verdict"),
        ];
        foreach (IGrouping<string, Type> family in enums.GroupBy(each => each.Family, each => each.Type))
        {
            Dictionary<string, long> theirs = Each(Description["constants"])
                .Where(constant => (string?)constant["family"] == family.Key)
                .ToDictionary(constant => Plain((string)constant["member"]!), constant => (long)constant["value"]!);
            FieldInfo[] ours = [.. family.SelectMany(type => type.GetFields(BindingFlags.Static | BindingFlags.Public))];
            foreach (FieldInfo field in ours)
            {
                long value = Convert.ToInt64(field.GetRawConstantValue(), CultureInfo.InvariantCulture);
                True(value == theirs.GetValueOrDefault(Plain(field.Name)), field); // Ok and None have no constant
            }
            Equal("", string.Join(' ', theirs.Keys.Except(ours.Select(field => Plain(field.Name)))));
        }
    }

    public static void StructsAreLaidOutAsInC()
    {
        foreach (JsonNode described in Each(Description["structs"]))
        {
            Type type = typeof(Native).Assembly.GetType($"GpuEvent.Interop.{described["name"]}", throwOnError: true)!;
            Equal((int)described["size"]!, SizeOf(type));
            foreach (JsonNode field in Each(described["fields"]))
            {
                string name = (string)field["name"]!;
                Equal(((int)field["offset"]!, (int)field["size"]!), ((int)Marshal.OffsetOf(type, name), SizeOf(type.GetField(name)!.FieldType)));
            }
        }
    }

    public static void NoCallThatCanBlockSuppressesTheGCTransition()
    {
        foreach (JsonNode function in Each(Description["functions"]).Where(each => (string?)each["blocking"] != "never"))
        {
            MethodInfo? ours = typeof(Native).GetMethod((string)function["name"]!, BindingFlags.Static | BindingFlags.NonPublic);
            True(ours is not null && !ours.IsDefined(typeof(SuppressGCTransitionAttribute)), function["name"]);
        }
    }

    public static async Task ACollectionRunsWhileACallBlocks()
    {
        Target.NeedCuda();
        using CudaStream stream = Target.NewStream();
        using var gate = new Gate(stream);
        using CudaEvent held = stream.Mark();
        Task blocked = Task.Factory.StartNew(held.Synchronize, TaskCreationOptions.LongRunning);
        await Task.Delay(10 * Target.Moment);
        GC.Collect();
        True(!blocked.IsCompleted);
        gate.Open();
        await blocked;
    }

    private static IEnumerable<JsonNode> Each(JsonNode? list)
    {
        True(list!.AsArray().Count > 0);
        return list.AsArray().OfType<JsonNode>();
    }

    private static string Plain(string name) => name.Replace("_", "", StringComparison.Ordinal).ToUpperInvariant();

    private static int SizeOf(Type type) =>
        type.IsPointer ? nint.Size : (int)typeof(Unsafe).GetMethod(nameof(Unsafe.SizeOf))!.MakeGenericMethod(type).Invoke(null, null)!;
}
