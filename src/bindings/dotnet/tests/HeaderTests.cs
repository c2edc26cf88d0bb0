using System.Globalization;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text;
using System.Text.RegularExpressions;
using GpuEvent.Interop;

namespace GpuEvent.Tests;

/// <summary>Compares the binding's declarations with gpuevent.h.</summary>
internal static class HeaderTests
{
    private static readonly string HeaderPath = Path.Combine(AppContext.BaseDirectory, "gpuevent.h");
    private static readonly string Header = Regex.Replace(File.ReadAllText(HeaderPath), @"/\*.*?\*/", "", RegexOptions.Singleline);

    public static void ConstantsMatch()
    {
        Dictionary<string, long> macros = Regex.Matches(Header, @"#define (EVT_\w+) \(?(-?\d\w*)").ToDictionary(
            match => Plain(match.Groups[1].Value),
            match => Convert.ToInt64(match.Groups[2].Value, match.Groups[2].Value.Contains('x') ? 16 : 10));
        (Type Type, string Prefix)[] enums =
        [
            (typeof(GpuStatus), "EVT_ERROR"),
            (typeof(GpuBackend), "EVT_BACKEND"),
            (typeof(CUEventFlags), "EVT"),
            (typeof(CUStreamFlags), "EVT_STREAM"),
            (typeof(EventState), "EVT_STATE"),
            (typeof(RecordOptions), "EVT"),
            (typeof(StreamWaitOptions), "EVT"),
            (typeof(BenchFlags), "EVT_BENCH"),
            (typeof(BenchCorrections), "EVT_APPLIED"),
            (typeof(BenchWarnings), "EVT_WARNING"),
            (typeof(BenchStopReason), "EVT_STOP"),
            (typeof(Native), ""),
        ];
        var seen = new HashSet<string>();
        foreach ((Type type, string prefix) in enums)
        {
            foreach (FieldInfo field in type.GetFields(BindingFlags.Static | BindingFlags.Public | BindingFlags.NonPublic).Where(each => !each.IsPrivate))
            {
                long ours = Convert.ToInt64(field.GetRawConstantValue(), CultureInfo.InvariantCulture);
                string macro = Plain(prefix + field.Name);
                True(ours == macros.GetValueOrDefault(macro), $"{type.Name}.{field.Name}"); // Ok and None have no macro
                seen.Add(macro);
            }
        }
        Equal("", string.Join(' ', macros.Keys.Except(seen).Where(name => !Regex.IsMatch(name, "^EVT(MAX|VERSION|OK)"))));
        Equal(macros["EVTVERSIONMAJOR"], Loader.MinimumVersion >> 16);
        Equal(macros["EVTVERSIONMAJOR"], typeof(Gpu).Assembly.GetName().Version!.Major);
    }

    public static void StructLayoutsMatch()
    {
        var source = new StringBuilder($"#include \"{HeaderPath}\"\n");
        foreach (string name in Regex.Matches(Header, @"typedef struct (\w+) \{").Select(match => match.Groups[1].Value))
        {
            Type type = typeof(Native).Assembly.GetType($"GpuEvent.Interop.{name}", throwOnError: true)!;
            Require($"sizeof({name}) == {SizeOf(type)}");
            foreach (FieldInfo field in type.GetFields())
            {
                string member = $"(({name}*)0)->{field.Name}";
                Require($"offsetof({name}, {field.Name}) == {Marshal.OffsetOf(type, field.Name)}");
                Require($"sizeof({member}) == {SizeOf(field.FieldType)}");
                Require($"_Generic({member}, double: 1, default: 0) == {(field.FieldType == typeof(double) ? 1 : 0)}");
            }
        }
        using var scratch = new Scratch();
        File.WriteAllText(scratch["layout.c"], source.ToString());
        Contains("evt_zone,", source.ToString());
        Target.Run("cc", "-std=c11", "-fsyntax-only", scratch["layout.c"]);

        void Require(string condition) => source.AppendLine(CultureInfo.InvariantCulture, $"_Static_assert({condition}, \"{condition}\");");
    }

    public static void EveryFunctionIsImportedWithItsParameterWidths()
    {
        MatchCollection functions = Regex.Matches(Header, @"EVT_API [\w *]+ (evt_\w+)\(([^)]*)\)");
        True(functions.Count > 60);
        foreach (Match function in functions.Where(match => match.Groups[1].Value != "evt_notifier_destroy"))
        {
            MethodInfo? ours = typeof(Native).GetMethod(function.Groups[1].Value, BindingFlags.Static | BindingFlags.NonPublic);
            True(ours is not null, function.Value);
            IEnumerable<int> expected = function.Groups[2].Value.Split(',').Where(parameter => parameter != "void")
                .Select(parameter => Regex.IsMatch(parameter, @"(int32_t|evt_backend|evt_status) ") ? 4 : 8);
            IEnumerable<int> actual = ours!.GetParameters().Select(parameter => parameter.ParameterType)
                .Select(type => type.IsPrimitive || type.IsEnum ? SizeOf(type) : 8);
            True(expected.SequenceEqual(actual), function.Value);
        }
    }

    private static string Plain(string name) => name.Replace("_", "", StringComparison.Ordinal).ToUpperInvariant();

    private static int SizeOf(Type type) =>
        type.IsPointer ? nint.Size : (int)typeof(Unsafe).GetMethod(nameof(Unsafe.SizeOf))!.MakeGenericMethod(type).Invoke(null, null)!;
}
