// The members of UnityEditor that the package uses. A test stands in for the designer through `Shown`.
using System;
using UnityEngine;
using Object = UnityEngine.Object;

namespace UnityEditor
{
    public class Editor
    {
        public Object target { get; set; }
        public virtual void OnInspectorGUI() { }
        public bool DrawDefaultInspector() => false;
    }

    public class CustomEditor : Attribute
    {
        public CustomEditor(Type inspectedType) { }
    }

    public enum MessageType { Info, Warning }

    public static class EditorGUI
    {
        internal static bool changed;
        public static void BeginChangeCheck() => changed = false;
        public static bool EndChangeCheck() => changed;
    }

    public static class EditorGUILayout
    {
        /// <summary>Takes a control's label and value, and gives the value that the designer chose, or null.</summary>
        public static Func<string, object, object> Shown;

        public static void HelpBox(string message, MessageType type) => Shown(type.ToString(), message);

        public static float Slider(string label, float value, float leftValue, float rightValue) =>
            Convert.ToSingle(Show(label, value));

        public static int Popup(string label, int selectedIndex, string[] displayedOptions) =>
            Array.IndexOf(displayedOptions, Show(label, selectedIndex < 0 ? "" : displayedOptions[selectedIndex]));

        static object Show(string label, object value)
        {
            var chosen = Shown(label, value);
            EditorGUI.changed |= chosen != null;
            return chosen ?? value;
        }
    }

    public static class Undo
    {
        public static void RecordObject(Object objectToUndo, string name) { }
    }

    public static class PrefabUtility
    {
        public static void RecordPrefabInstancePropertyModifications(Object targetObject) { }
    }

    public class AssetPostprocessor { }

    public static class AssetDatabase
    {
        public static T LoadAssetAtPath<T>(string assetPath) where T : Object => null;
    }
}
