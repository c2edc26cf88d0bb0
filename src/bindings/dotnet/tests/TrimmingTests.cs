using System.Diagnostics.CodeAnalysis;
using System.Reflection;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using System.Reflection.PortableExecutable;
using System.Runtime.CompilerServices;
using System.Runtime.Versioning;

namespace GpuEvent.Tests;

/// <summary>The SDK's trimming analyzers are a download, so this looks for the marks that they look for.</summary>
internal static class TrimmingTests
{
    private static readonly Type[] Marks =
    [
        typeof(RequiresUnreferencedCodeAttribute),
        typeof(RequiresDynamicCodeAttribute),
        typeof(RequiresAssemblyFilesAttribute),
        typeof(DynamicallyAccessedMembersAttribute),
    ];

    private const string LookUp = "System.Activator.CreateInstance System.Reflection.MethodInfo.MakeGenericMethod "
        + "System.Type.GetMethods System.Type.GetProperty System.Type.GetType";

    public static void TheAssemblyIsMarkedAndNeedsNoMarshallingAtRunTime()
    {
        Assembly assembly = typeof(Gpu).Assembly;
        var metadata = assembly.GetCustomAttributes<AssemblyMetadataAttribute>().ToDictionary(each => each.Key, each => each.Value);
        Equal(("True", "True"), (metadata["IsTrimmable"], metadata["IsAotCompatible"]));
        True(assembly.IsDefined(typeof(DisableRuntimeMarshallingAttribute)));
    }

    public static void ItCallsNothingThatTrimmingOrAotCanBreak()
    {
        // The assembly for .NET 8 looks up the histogram's bounds, and does without what it cannot find.
        bool isForNet8 = typeof(Gpu).Assembly.GetCustomAttribute<TargetFrameworkAttribute>()!.FrameworkName.EndsWith("v8.0", StringComparison.Ordinal);
        Equal(isForNet8 ? LookUp : "", string.Join(' ', UnsafeCalls(typeof(Gpu).Assembly).Order()));
        Contains(nameof(MethodInfo.MakeGenericMethod), string.Join(' ', UnsafeCalls(typeof(TrimmingTests).Assembly)));
    }

    private static string[] UnsafeCalls(Assembly assembly)
    {
        using var file = new PEReader(File.OpenRead(assembly.Location));
        Type[] anyTypes = [.. Enumerable.Repeat(typeof(Exception), 16)]; // for the parameters of generic callers
        return
        [
            .. file.GetMetadataReader().MemberReferences
                .Select(member => assembly.ManifestModule.ResolveMember(MetadataTokens.GetToken(member), anyTypes, anyTypes))
                .OfType<MethodBase>()
                .Where(IsMarked)
                .Select(method => $"{method.DeclaringType}.{method.Name}"),
        ];
    }

    private static bool IsMarked(MethodBase method)
    {
        ICustomAttributeProvider[] parts = [method, .. method.GetParameters(), .. method.IsGenericMethod ? method.GetGenericArguments() : []];
        return parts.Any(part => Marks.Any(mark => part.IsDefined(mark, inherit: false)));
    }
}
