using UnityEditor;
using UnityEngine;

namespace Duplex
{
    /// <summary>Shows a new export in the Inspector as soon as Unity has imported it.</summary>
    sealed class ManifestWatcher : AssetPostprocessor
    {
        static void OnPostprocessAllAssets(string[] imported, string[] deleted, string[] moved, string[] movedFrom)
        {
            foreach (var path in imported)
                if (path.EndsWith(".json") && AssetDatabase.LoadAssetAtPath<TextAsset>(path) is TextAsset asset)
                    Manifests.Forget(asset);
        }
    }
}
